/* Both C99 and C++. header_test.cpp builds the two models. */

#include <errno.h>
#include <stdio.h>

#include "first.h"
#include "second.h"

int main(void) {
  struct first_model* first;
  second_model* second;
  if (first_kiln_open(NULL, &first) != KILN_OK || second_kiln_open(NULL, &second) != KILN_OK) return 1;

  double doubled;
  double shifted;
  if (first_f(first, 3, &doubled) != KILN_OK || second_f(second, 3, &shifted) != KILN_OK) return 2;
  printf("%g %g\n", doubled, shifted);

  const float x[] = {1, 2};
  float y[2];
  int64_t dim;
  if (first_model(first, 2, 5, x, true, 10, y, &dim) != KILN_OK) return 3;
  printf("%g %g %d\n", y[0], y[1], (int)dim);

  int64_t calls;
  if (first_kiln_read_state(first, "calls", &calls, sizeof calls) != KILN_OK) return 4;
  printf("%d call\n", (int)calls);

  const int64_t dims[] = {-1, 0};
  int64_t bytes;
  if (first_kiln_workspace_size(first, "model", dims, &bytes) != KILN_INVALID_ARGUMENT) return 5;
  puts(first_kiln_error(first));

  first_kiln_close(first);
  second_kiln_close(second);
  return 0;
}
