/* Drives a made-up cart with controller.kiln. Once the model is open, nothing allocates. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "controller.h"

enum { kTicks = 200 };
static const double kGoal = 2;

/* With a workspace of the caller's, a call that needs more fails instead of allocating. */
static _Alignas(KILN_ALIGNMENT) unsigned char workspace[1 << 19];

static void require(kiln_status status, const controller_model* model) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", controller_kiln_error(model));
  exit(EXIT_FAILURE);
}

int main(void) {
  const kiln_options options = {
      .size = sizeof options, .threads = 1, .workspace = workspace, .workspace_bytes = sizeof workspace};
  controller_model* model = NULL;
  require(controller_kiln_open(&options, &model), NULL);

  double motion[4] = {0, 0, 0.3, 0}, strongest = 0;
  for (int tick = 0; tick < kTicks; ++tick) {
    double force = 0, later[4];
    require(controller_control(model, motion, kGoal, &force), model);
    require(controller_advance(model, motion, force, later), model);
    memcpy(motion, later, sizeof motion);
    strongest = fmax(strongest, fabs(force));
  }
  controller_kiln_close(model);

  printf("distance from the goal: %.4f m\n", fabs(motion[0] - kGoal));
  printf("lean of the pole:       %.4f rad\n", fabs(motion[2]));
  printf("strongest push:         %.2f N\n", strongest);
  return EXIT_SUCCESS;
}
