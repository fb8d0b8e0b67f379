/* A plain C library with omnitrace regions. omnitrace_callbacks.py builds and calls it. */
#include <omnitrace/user.h>

double square_root(double square) {
  omnitrace_user_push_region("square_root");
  double guess = square;
  for (int step = 0; step < 4; step++) {
    omnitrace_user_push_region("step");
    guess = (guess + square / guess) / 2;
    double error = guess * guess - square;
    omnitrace_annotation_t notes[] = {{"error", OMNITRACE_FLOAT64, &error}};
    omnitrace_user_pop_annotated_region("step", notes, 1);
  }
  omnitrace_user_pop_region("square_root");
  return guess;
}
