/* Three parallel regions. Returns 0 if their result is right. */
int work(void) {
  long total = 0;
  for (int round = 0; round < 3; ++round) {
#pragma omp parallel num_threads(2)
    {
      volatile long own = 0;
#pragma omp for
      for (int i = 0; i < 200000; ++i) own += 1;
#pragma omp critical
      total += own;
    }
  }
  return total != 600000;
}

int main(void) { return work(); }
