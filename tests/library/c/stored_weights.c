/* Prints an element of the table of the model `table`, after leaving the folder that it started in. */
#include <stdio.h>
#include <unistd.h>

#include "table.h"

int main(void) {
  table_model* model;
  int32_t element = 0;
  if (chdir("/") != 0 || table_kiln_open(NULL, &model) != KILN_OK) return puts(table_kiln_error(NULL)) < 0;
  table_at(model, 1000, &element);
  printf("%d\n", element);
  table_kiln_close(model);
  return 0;
}
