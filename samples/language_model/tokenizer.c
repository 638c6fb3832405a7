#include "tokenizer.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Merges stay within a word. Digits are set apart first, and then the rest is cut as GPT-2 does. */
static const char* const kCuts[] = {
    "\\p{N}|\\P{N}+", "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"};
enum { kLevels = 2, kBytes = 256, kLongestPair = 1024 };

struct Tokenizer {
  json_t* ids;   /* By spelling. */
  json_t* ranks; /* By the two spellings that a merge joins, with a space between. */
  const char** spellings;
  int64_t size;
  char letters[kBytes][3]; /* Spellings have a printable letter for each byte. */
  pcre2_code* cuts[kLevels];
};

static void* orExit(void* memory) {
  if (memory != NULL) return memory;
  fputs("out of memory\n", stderr);
  exit(EXIT_FAILURE);
}

static void chooseLetters(Tokenizer* tokenizer) {
  for (int byte = 0, spare = kBytes; byte < kBytes; ++byte) {
    const bool isPrintable = (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
    const int letter = isPrintable ? byte : spare++;
    char* utf8 = tokenizer->letters[byte];
    utf8[0] = (char)(letter < 0x80 ? letter : 0xc0 | letter >> 6);
    utf8[1] = (char)(letter < 0x80 ? 0 : 0x80 | (letter & 0x3f));
  }
}

static void readModel(Tokenizer* tokenizer, json_t* vocabulary, const json_t* merges) {
  tokenizer->ids = json_incref(vocabulary);
  tokenizer->size = (int64_t)json_object_size(vocabulary);
  tokenizer->spellings = (const char**)orExit(calloc(tokenizer->size, sizeof(char*)));
  const char* spelling = NULL;
  json_t* item = NULL;
  json_object_foreach(vocabulary, spelling, item) {
    const json_int_t id = json_integer_value(item);
    if (id >= 0 && id < tokenizer->size) tokenizer->spellings[id] = spelling;
  }

  tokenizer->ranks = orExit(json_object());
  size_t rank = 0;
  json_array_foreach(merges, rank, item) {
    char pair[kLongestPair];
    const char *left = NULL, *right = NULL;
    /* Later versions of the format list the two spellings apart. */
    const bool isList = json_unpack(item, "[ss]", &left, &right) == 0;
    if (isList) snprintf(pair, sizeof pair, "%s %s", left, right);
    json_object_set_new(tokenizer->ranks, isList ? pair : json_string_value(item),
                        json_integer((json_int_t)rank));
  }
}

Tokenizer* openTokenizer(const char* path) {
  json_error_t error;
  json_t *file = json_load_file(path, 0, &error), *vocabulary = NULL, *merges = NULL;
  if (file == NULL || json_unpack_ex(file, &error, 0, "{s:{s:o, s:o}}", "model", "vocab", &vocabulary,
                                     "merges", &merges) != 0) {
    fprintf(stderr, "%s: %s\n", path, error.text);
    json_decref(file);
    return NULL;
  }
  Tokenizer* tokenizer = orExit(calloc(1, sizeof *tokenizer));
  readModel(tokenizer, vocabulary, merges);
  json_decref(file);
  chooseLetters(tokenizer);
  for (int level = 0; level < kLevels; ++level) {
    int fault = 0;
    PCRE2_SIZE place = 0;
    tokenizer->cuts[level] = orExit(pcre2_compile((PCRE2_SPTR)kCuts[level], PCRE2_ZERO_TERMINATED,
                                                  PCRE2_UTF | PCRE2_UCP, &fault, &place, NULL));
  }
  return tokenizer;
}

void closeTokenizer(Tokenizer* tokenizer) {
  for (int level = 0; level < kLevels; ++level) pcre2_code_free(tokenizer->cuts[level]);
  free((void*)tokenizer->spellings);
  json_decref(tokenizer->ranks);
  json_decref(tokenizer->ids);
  free(tokenizer);
}

void appendToken(int64_t id, Tokens* tokens) {
  tokens->ids = orExit(realloc(tokens->ids, (tokens->count + 1) * sizeof id));
  tokens->ids[tokens->count++] = id;
}

/* The place of the neighbours whose merge has the lowest rank, or -1. */
static int64_t bestMerge(const Tokenizer* tokenizer, const int64_t* ids, int64_t count) {
  int64_t best = -1, lowest = INT64_MAX;
  for (int64_t i = 0; i + 1 < count; ++i) {
    char pair[kLongestPair];
    snprintf(pair, sizeof pair, "%s %s", tokenizer->spellings[ids[i]], tokenizer->spellings[ids[i + 1]]);
    const json_t* rank = json_object_get(tokenizer->ranks, pair);
    if (rank == NULL || json_integer_value(rank) >= lowest) continue;
    best = i;
    lowest = json_integer_value(rank);
  }
  return best;
}

/* Gives -1 for a spelling that has no token. */
static int64_t idOf(const Tokenizer* tokenizer, const char* spelling) {
  const json_t* found = json_object_get(tokenizer->ids, spelling);
  const int64_t id = found != NULL ? json_integer_value(found) : -1;
  return id >= 0 && id < tokenizer->size ? id : -1;
}

static void appendWord(const Tokenizer* tokenizer, const char* word, size_t length, Tokens* tokens) {
  const int64_t first = tokens->count;
  for (size_t i = 0; i < length; ++i) {
    const int64_t id = idOf(tokenizer, tokenizer->letters[(unsigned char)word[i]]);
    if (id >= 0) appendToken(id, tokens); /* A few control characters have none, and are left out. */
  }
  for (int64_t place = 0; (place = bestMerge(tokenizer, tokens->ids + first, tokens->count - first)) >= 0;) {
    int64_t* pair = tokens->ids + first + place;
    char joined[kLongestPair];
    snprintf(joined, sizeof joined, "%s%s", tokenizer->spellings[pair[0]], tokenizer->spellings[pair[1]]);
    if (idOf(tokenizer, joined) < 0) return;
    pair[0] = idOf(tokenizer, joined);
    memmove(pair + 1, pair + 2, (--tokens->count - first - place - 1) * sizeof *pair);
  }
}

static bool appendPieces(const Tokenizer* tokenizer, int level, const char* text, size_t length,
                         Tokens* tokens) {
  if (level == kLevels) {
    appendWord(tokenizer, text, length, tokens);
    return true;
  }
  pcre2_match_data* match = orExit(pcre2_match_data_create(1, NULL));
  size_t done = 0;
  while (done < length &&
         pcre2_match(tokenizer->cuts[level], (PCRE2_SPTR)text, length, done, 0, match, NULL) > 0) {
    const size_t end = pcre2_get_ovector_pointer(match)[1];
    appendPieces(tokenizer, level + 1, text + done, end - done, tokens);
    done = end;
  }
  pcre2_match_data_free(match);
  return done == length;
}

bool appendText(const Tokenizer* tokenizer, const char* text, Tokens* tokens) {
  return appendPieces(tokenizer, 0, text, strlen(text), tokens);
}

void printToken(const Tokenizer* tokenizer, int64_t id, FILE* out) {
  const char* spelling = id < tokenizer->size ? tokenizer->spellings[id] : NULL;
  for (; spelling != NULL && *spelling != '\0'; ++spelling) {
    for (int byte = 0; byte < kBytes; ++byte) {
      const char* letter = tokenizer->letters[byte];
      if (strncmp(spelling, letter, strlen(letter)) == 0) fputc(byte, out);
    }
  }
}
