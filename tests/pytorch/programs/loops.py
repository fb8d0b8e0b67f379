"""Loops of many shapes, with no annotation unless a name says so."""

import contextlib
import signal
import threading
import time

from cases import case, itt, loader, main, torch
from torch import nn

X = torch.ones(4, 8)


def learner(kind=torch.optim.SGD):
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
    return model, kind(model.parameters(), lr=0.1)


def train(model, optimizer, x=X):
    optimizer.zero_grad()
    loss = nn.MSELoss()(model(x), x)
    loss.backward()
    optimizer.step()
    return loss.item()


@case
def epochs_with_validation():
    model, optimizer = learner()
    for _ in range(2):
        losses = [train(model, optimizer, x) for x, _ in loader(2)]
        with torch.no_grad():
            losses += [model(x).sum().item() for x, _ in loader(2)]
    return losses


@case(auto=True)
def only_auto():
    model, optimizer = learner()
    for x, _ in loader(3):
        train(model, optimizer, x)
        time.sleep(0.05)


@case
def accumulation():
    model, optimizer = learner()
    for number, (x, _) in enumerate(loader(5)):
        model(x).sum().backward()
        if number % 2:
            optimizer.step()
    with torch.no_grad():
        return [model(x).sum().item() for x, _ in loader(1)]


def gan(batches):
    (generator, for_generator), (critic, for_critic) = learner(), learner()
    for _ in batches:
        fake = generator(X)
        (critic(X) - critic(fake.detach())).sum().backward()
        for_critic.step()
        critic(fake).sum().backward()
        for_generator.step()


@case
def gan_with_loader():
    gan(loader(2))


@case
def gan_without_loader():
    gan(range(2))


@case
def two_optimizers_and_an_unused_one():
    model, _unused = learner()
    optimizers = [torch.optim.SGD([one], lr=0.1) for one in model.parameters()]
    for _ in range(2):
        model(X).sum().backward()
        for optimizer in optimizers:
            optimizer.step()


@case
def one_model_after_another():
    for model, optimizer in [learner(), learner()]:
        for _ in range(2):
            train(model, optimizer)


@case
def no_optimizer():
    model = nn.Linear(8, 8)
    for _ in range(3):
        model(X).sum().backward()


@case
def by_hand_beside_an_old_optimizer():
    _old, model = learner(), nn.Linear(8, 8)
    for x, _ in loader(2):
        model(x).sum().backward()


@case
def optimizers_inside_backward():
    model = nn.Linear(8, 8)
    optimizers = {one: torch.optim.SGD([one]) for one in model.parameters()}
    for one in optimizers:
        one.register_post_accumulate_grad_hook(lambda weight: optimizers[weight].step())
    for x, _ in loader(2):
        model(x).sum().backward()


@case
def nested_optimizers():
    model, outer = learner()
    inner = torch.optim.SGD([model[0].bias])
    outer.register_step_pre_hook(lambda *_: inner.step())
    for _ in range(2):
        train(model, outer)


@case
def gradients_and_careless_validation():
    model, _optimizer = learner()
    for x, _ in loader(2):
        torch.autograd.grad(model(x.requires_grad_()).sum(), x)
    for x, _ in loader(2):
        model(x)


@case
def overflows():
    (model, optimizer), scaler = learner(), torch.amp.GradScaler("cpu")
    for factor, (x, _) in zip([1e38, 1e38, 1], loader(3), strict=True):
        scaler.scale(model(x).sum() * factor).backward()
        scaler.step(optimizer), scaler.update(), optimizer.zero_grad()


@case
def twins_in_eval_mode():
    model, optimizer = learner()
    for _ in range(3):
        (model.eval()(X) - model(-X)).sum().backward()
        optimizer.step()


@case
def accuracy_after_each_update():
    model, optimizer = learner()
    for _ in range(2):
        train(model, optimizer)
        with torch.no_grad():
            model(X)


@case
def teacher_first():
    (student, optimizer), teacher = learner(), nn.Linear(8, 8)
    for _ in range(3):
        with torch.no_grad():
            target = teacher(X)
        train(student, optimizer, target)


@case
def closure():
    model, optimizer = learner()
    for x, _ in loader(2):
        optimizer.step(closure=lambda x=x: model(x).sum().backward())


@case
def lbfgs():
    model, optimizer = learner(lambda weights, lr: torch.optim.LBFGS(weights, max_iter=2))

    def evaluate():
        optimizer.zero_grad()
        (loss := model(X).square().sum()).backward()
        return loss

    return [optimizer.step(evaluate).item() for _ in range(2)]


@case
def server():
    encoder, head = nn.Linear(8, 8), nn.Linear(8, 2)

    def serve():
        for _ in range(3):
            head(encoder(X))
            time.sleep(0.2)

    thread = threading.Thread(target=serve, name="server")
    thread.start()
    thread.join()


@case
def only_data():
    return len(list(loader(2)))


@case
def failures():
    model, optimizer = learner()
    for fail in (lambda: model(torch.ones(3)), lambda: optimizer.step(lambda: 1 / 0)):
        with contextlib.suppress(RuntimeError, ZeroDivisionError):
            fail()
    train(model, optimizer)
    train(model, optimizer)


@case
def annotated_iterations():
    model, optimizer = learner()
    for _ in range(4):
        with itt.task("iteration"):
            train(model, optimizer)


@case
def annotated_phases():
    model, optimizer = learner()
    for _ in range(20):
        with itt.task("predict"):
            loss = model(X).sum()
        with itt.task("learn"):
            loss.backward()
            optimizer.step()


@case(torch=True, functions=True)
def traced_functions():
    model, optimizer = learner()
    for _ in range(4):
        train(model, optimizer)


@case
def workers():
    model, optimizer = learner()
    for options in ({"persistent_workers": True}, {"in_order": False}):
        batches = loader(3, num_workers=2, **options)
        for _ in range(2):
            for x, _ in batches:
                train(model, optimizer, x)


def interrupted(error):
    """Raises from a signal's handler at many moments. Every one must reach the program."""
    model, optimizer = learner()

    def handler(*_):
        raise error

    signal.signal(signal.SIGALRM, handler)
    with itt.record(error.__name__, torch=True):
        for number in range(150):
            with contextlib.suppress(error):
                signal.setitimer(signal.ITIMER_REAL, 0.001 + number * 7e-6)
                for _ in range(2000):
                    model(X)
                raise AssertionError("the signal was lost")
    with itt.record(f"after_{error.__name__}", torch=True):
        for _ in range(2):
            train(model, optimizer)


main()
interrupted(KeyboardInterrupt)
interrupted(TimeoutError)
