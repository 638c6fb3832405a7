/* Fits forecast.kiln to twenty years of made-up monthly sales, and compares its forecast with the next. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "forecast.h"

enum { kMonths = 12, kKnown = 20 * kMonths, kSteps = 200 };

static void require(kiln_status status, const forecast_model* model) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", forecast_kiln_error(model));
  exit(EXIT_FAILURE);
}

int main(void) {
  double sales[kKnown + kMonths];
  for (int month = 0; month < kKnown + kMonths; ++month) {
    const double noise = 4.0 * rand() / RAND_MAX - 2;
    sales[month] = 100 + 0.5 * month + 20 * sin(6.283185307179586 * month / kMonths) + noise;
  }

  forecast_model* model = NULL;
  require(forecast_kiln_open(NULL, &model), NULL);
  for (int step = 0; step <= kSteps; ++step) {
    double error = 0;
    require(forecast_fit(model, kKnown, sales, 0.1, &error), model);
    if (step % 50 == 0) printf("step %3d: error %.3f\n", step, error);
  }

  double nextYear[kMonths];
  require(forecast_predict(model, kKnown, sales, nextYear), model);
  forecast_kiln_close(model);

  double worst = 0;
  puts("\nmonth  forecast  actual");
  for (int month = 0; month < kMonths; ++month) {
    printf("%5d  %8.1f  %6.1f\n", month + 1, nextYear[month], sales[kKnown + month]);
    worst = fmax(worst, fabs(nextYear[month] - sales[kKnown + month]));
  }
  printf("\nworst miss: %.1f\n", worst);
  return EXIT_SUCCESS;
}
