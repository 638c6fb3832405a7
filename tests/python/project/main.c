#include <stdio.h>

#include "library-2.h"
#include "scale.h"

int main(void) {
  const double x = 5;
  double first = 0, second = 0;
  scale_model* shared = NULL;
  library_2_model* linked = NULL;
  if (scale_kiln_open(NULL, &shared) != KILN_OK || library_2_kiln_open(NULL, &linked) != KILN_OK) return 1;
  if (scale_f(shared, 1, &x, &first) != KILN_OK || library_2_f(linked, 1, &x, &second) != KILN_OK) return 1;
  printf("%g %g\n", first, second);
  scale_kiln_close(shared);
  library_2_kiln_close(linked);
  return 0;
}
