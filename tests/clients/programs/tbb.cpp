// Three parallel loops and a flow graph. Returns 0 if their results are right.
#define TBB_USE_PROFILING_TOOLS 2
#include <tbb/flow_graph.h>
#include <tbb/parallel_for.h>

#include <atomic>

extern "C" int work() {
  std::atomic<long> total{0};
  for (int round = 0; round < 3; ++round) {
    tbb::parallel_for(0, 200000, [&](int) { ++total; });
  }

  using tbb::flow::function_node;
  tbb::flow::graph graph;
  function_node<int, int> square(graph, tbb::flow::unlimited, [](int n) { return n * n; });
  function_node<int, int> add(graph, tbb::flow::serial, [&](int n) { return int(total += n); });
  tbb::profiling::set_name(square, "square");
  tbb::profiling::set_name(add, "add");
  make_edge(square, add);
  for (int n = 1; n <= 4; ++n) square.try_put(n);
  graph.wait_for_all();
  return total != 600030;
}

int main() { return work(); }
