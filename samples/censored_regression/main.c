/* Makes up censored readings, samples their posterior with regression.kiln, and summarises the draws. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "regression.h"

enum { kReadings = 400, kDraws = 4000, kUnknowns = 3 };

static const char* const kNames[kUnknowns] = {"intercept", "slope", "noise"};
static const double kTruth[kUnknowns] = {1, 2, 0.8};
static const double kLimit = 4;

static void require(kiln_status status, const regression_model* model) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", regression_kiln_error(model));
  exit(EXIT_FAILURE);
}

static double uniform(void) { return (rand() + 0.5) / (RAND_MAX + 1.0); }

/* By the method of Box and Muller. */
static double normal(void) {
  const double radius = sqrt(-2 * log(uniform()));
  return radius * cos(2 * acos(-1) * uniform());
}

static int compare(const void* a, const void* b) {
  const double first = *(const double*)a, second = *(const double*)b;
  return (first > second) - (first < second);
}

int main(void) {
  static double x[kReadings], y[kReadings], draws[kDraws * kUnknowns], sorted[kDraws];
  int censored = 0;
  for (int i = 0; i < kReadings; ++i) {
    x[i] = 3 * uniform();
    y[i] = fmin(kTruth[0] + kTruth[1] * x[i] + kTruth[2] * normal(), kLimit);
    censored += y[i] == kLimit;
  }

  regression_model* model = NULL;
  int64_t divergences = 0;
  require(regression_kiln_open(NULL, &model), NULL);
  require(regression_sample(model, kReadings, kDraws, x, y, kLimit, draws, &divergences), model);
  regression_kiln_close(model);

  printf("%d of %d readings are censored; divergences: %ld\n", censored, kReadings, (long)divergences);
  for (int unknown = 0; unknown < kUnknowns; ++unknown) {
    for (int i = 0; i < kDraws; ++i) sorted[i] = draws[i * kUnknowns + unknown];
    qsort(sorted, kDraws, sizeof *sorted, compare);
    printf("%-9s %6.3f, 95%% between %6.3f and %6.3f; made with %g\n", kNames[unknown], sorted[kDraws / 2],
           sorted[kDraws / 40], sorted[kDraws - kDraws / 40], kTruth[unknown]);
  }
  return EXIT_SUCCESS;
}
