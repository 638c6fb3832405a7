/* Answers a question with smollm.kiln, and prints each token as it comes. */
#define _GNU_SOURCE /* For asprintf. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "smollm.h"
#include "tokenizer.h"

/* The special tokens that open and close each turn of a conversation. */
enum { kTurnStart = 1, kTurnEnd = 2 };
static const char kSystem[] = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";

static void require(bool holds, const char* why) {
  if (holds) return;
  fprintf(stderr, "%s\n", why);
  exit(EXIT_FAILURE);
}

static void check(kiln_status status, const smollm_model* model) {
  if (status != KILN_OK) require(false, smollm_kiln_error(model));
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void openTurn(const Tokenizer* tokenizer, const char* role, const char* text, Tokens* tokens) {
  char* turn = NULL;
  require(asprintf(&turn, "%s\n%s", role, text) >= 0, "out of memory");
  appendToken(kTurnStart, tokens);
  require(appendText(tokenizer, turn, tokens), "the question is not UTF-8");
  free(turn);
}

static void addTurn(const Tokenizer* tokenizer, const char* role, const char* text, Tokens* tokens) {
  openTurn(tokenizer, role, text, tokens);
  appendToken(kTurnEnd, tokens);
  appendText(tokenizer, "\n", tokens);
}

static double numberIn(const char* text) {
  char* end = NULL;
  const double number = strtod(text, &end);
  require(end != text && *end == '\0' && number >= 0, "MOST_TOKENS and TEMPERATURE are numbers from 0");
  return number;
}

int main(int argc, char** argv) {
  require(argc >= 3 && argc <= 5, "usage: chat TOKENIZER.json QUESTION [MOST_TOKENS [TEMPERATURE]]");
  const double most = argc > 3 ? numberIn(argv[3]) : 256;
  const float temperature = argc > 4 ? (float)numberIn(argv[4]) : 0;

  Tokenizer* tokenizer = openTokenizer(argv[1]);
  if (tokenizer == NULL) return EXIT_FAILURE;
  Tokens prompt = {0};
  addTurn(tokenizer, "system", kSystem, &prompt);
  addTurn(tokenizer, "user", argv[2], &prompt);
  openTurn(tokenizer, "assistant", "", &prompt);

  const kiln_options options = {.size = sizeof options, .seed = (uint64_t)time(NULL)};
  smollm_model* model = NULL;
  check(smollm_kiln_open(&options, &model), NULL);

  const double start = seconds();
  int64_t next = 0, written = 0;
  check(smollm_extend(model, prompt.count, 0, prompt.ids, temperature, &next), model);
  const double read = seconds();
  for (; next != kTurnEnd && (double)written < most; ++written) {
    printToken(tokenizer, next, stdout);
    fflush(stdout);
    const int64_t last = next;
    check(smollm_extend(model, 1, prompt.count + written, &last, temperature, &next), model);
  }
  putchar('\n');
  fflush(stdout);
  fprintf(stderr, "read %ld tokens in %.3f s, and wrote %ld in %.3f s\n", prompt.count, read - start, written,
          seconds() - read);

  smollm_kiln_close(model);
  free(prompt.ids);
  closeTokenizer(tokenizer);
  return EXIT_SUCCESS;
}
