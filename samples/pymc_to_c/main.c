/* Climbs the log density that decay.py wrote out, and prints the model's variables at its peak. */
#include <stdio.h>
#include <stdlib.h>

#include "decay.h"

enum { kUnknowns = 3, kSteps = 2000 };

typedef struct {
  double point[kUnknowns], logp, gradient[kUnknowns];
} Position;

static void require(kiln_status status, const decay_model* model) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", decay_kiln_error(model));
  exit(EXIT_FAILURE);
}

static void evaluate(decay_model* model, Position* position) {
  require(decay_logp(model, position->point, &position->logp, position->gradient), model);
}

int main(void) {
  decay_model* model = NULL;
  Position best;
  require(decay_kiln_open(NULL, &model), NULL);
  require(decay_initial_point(model, best.point), model);
  evaluate(model, &best);

  /* Gradient ascent, whose stride grows while it gains and shrinks when it overshoots. */
  double stride = 1e-4;
  for (int step = 0; step < kSteps; ++step) {
    Position next;
    for (int i = 0; i < kUnknowns; ++i) next.point[i] = best.point[i] + stride * best.gradient[i];
    evaluate(model, &next);
    if (next.logp > best.logp) {
      best = next;
      stride *= 1.2;
    } else {
      stride /= 2;
    }
  }

  double amplitude, rate, noise, half_life;
  require(decay_values(model, best.point, &amplitude, &rate, &noise, &half_life), model);
  printf("amplitude %6.3f\nrate      %6.3f\nnoise     %6.3f\nhalf_life %6.3f\n", amplitude, rate, noise,
         half_life);
  decay_kiln_close(model);
  return EXIT_SUCCESS;
}
