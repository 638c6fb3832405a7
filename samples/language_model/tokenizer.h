/* SmolLM2's tokenizer: byte-pair encoding, as a `tokenizer.json` describes it. */
#ifndef TOKENIZER_H
#define TOKENIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Tokenizer Tokenizer;

typedef struct Tokens {
  int64_t* ids;
  int64_t count;
} Tokens;

/* Gives null, after saying why on standard error, if the file cannot be used. */
Tokenizer* openTokenizer(const char* path);
void closeTokenizer(Tokenizer* tokenizer);

/* Appends the tokens of a text, or gives false if it is not UTF-8. A text never yields a special token. */
bool appendText(const Tokenizer* tokenizer, const char* text, Tokens* tokens);
void appendToken(int64_t id, Tokens* tokens);

void printToken(const Tokenizer* tokenizer, int64_t id, FILE* out);

#endif
