/* Tracks a made-up vehicle with tracker.kiln. Once the model is open, nothing allocates. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracker.h"

static const double kTick = 0.1, kSpeed = 10, kTurn = 0.05, kRangeNoise = 1, kBearingNoise = 0.01;

/* With a workspace of the caller's, a call that needs more fails instead of allocating. */
static _Alignas(KILN_ALIGNMENT) unsigned char workspace[1 << 14];

static void require(kiln_status status, const tracker_model* model) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", tracker_kiln_error(model));
  exit(EXIT_FAILURE);
}

/* Uniform, with this standard deviation. */
static double noise(double spread) { return spread * sqrt(12) * ((double)rand() / RAND_MAX - 0.5); }

int main(int count, char** words) {
  const long steps = count > 1 ? atol(words[1]) : 2000;
  if (steps < 1) {
    fputs("usage: track [STEPS]\n", stderr);
    return EXIT_FAILURE;
  }

  const kiln_options options = {
      .size = sizeof options, .threads = 1, .workspace = workspace, .workspace_bytes = sizeof workspace};
  tracker_model* model = NULL;
  require(tracker_kiln_open(&options, &model), NULL);
  const double guess[] = {295, -205, 8, 0.1, 0}, spread[] = {10, 10, 3, 0.3, 0.1};
  require(tracker_start(model, guess, spread), model);

  double east = 300, north = -200, heading = 0, radarSquares = 0, filterSquares = 0;
  for (long step = 0; step < steps; ++step) {
    east += kTick * kSpeed * cos(heading);
    north += kTick * kSpeed * sin(heading);
    heading += kTick * kTurn;
    const double seen[] = {hypot(east, north) + noise(kRangeNoise),
                           atan2(north, east) + noise(kBearingNoise)};

    double estimate[5];
    require(tracker_step(model, seen, kTick, estimate), model);
    radarSquares += pow(hypot(seen[0] * cos(seen[1]) - east, seen[0] * sin(seen[1]) - north), 2);
    filterSquares += pow(hypot(estimate[0] - east, estimate[1] - north), 2);
  }
  tracker_kiln_close(model);

  printf("error of the radar:  %.2f m\n", sqrt(radarSquares / (double)steps));
  printf("error of the filter: %.2f m\n", sqrt(filterSquares / (double)steps));
  return EXIT_SUCCESS;
}
