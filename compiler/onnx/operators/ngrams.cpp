#include <algorithm>
#include <map>

#include "compiler/numpy/making.h"
#include "compiler/numpy/searching.h"
#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

constexpr int64_t kMaxGramLength = 64;

using Dictionary = std::map<int64_t, int64_t>;

/// The value for each key, or -1.
Tensor lookUpEach(Call& n, const Dictionary& dictionary, const Tensor& x) {
  Integers keys, values;
  for (const auto& [key, value] : dictionary) keys.push_back(key), values.push_back(value);
  keys.push_back(INT64_MAX), values.push_back(-1);
  const Tensor sorted = n.table(keys);
  const Array place =
      searchSorted(n.b, sorted, x, numpy::Side::Left).withBounds(numpy::Bounds{0, std::ssize(keys) - 1});
  return where(equal(sorted.at(place), x), n.table(values).at(place), -1);
}

/// The pool of n-grams as a trie, whose root is node 0.
struct GramTrie {
  Dictionary tokens;    // Each one's number.
  Dictionary children;  // By the `edge` to them.
  Dictionary columns;   // Of the nodes at which a counted n-gram ends.
  int64_t depth = 0;
  int64_t fanOut = 0;

  GramTrie(Call& n, int64_t shortest, int64_t longest) {
    const Integers pool = n.integers("pool_int64s"), indexes = n.integers("ngram_indexes");
    Integers starts = n.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    if (pool.empty())
      throw n.b.error("Kiln has no strings, so the n-grams of a TfIdfVectorizer must be integers");
    if (!std::ranges::is_sorted(starts) || starts.front() < 0 || std::ssize(starts) > kMaxGramLength + 1)
      throw n.b.error("`ngram_counts` must ascend within the pool, for n-grams of up to {} tokens",
                      kMaxGramLength);
    for (const int64_t token : pool) tokens.emplace(token, tokens.size());
    fanOut = std::ssize(tokens);
    size_t gram = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t first = starts[length - 1]; first + length <= starts[length]; first += length, ++gram) {
        if (gram >= indexes.size() || indexes[gram] < 0)
          throw n.b.error("`ngram_indexes` needs a column for each n-gram");
        if (length < shortest || length > longest) continue;
        int64_t node = 0;
        for (int64_t i = first; i < first + length; ++i)
          node = children.emplace(edge(node, tokens[pool[i]]), children.size() + 1).first->second;
        columns[node] = indexes[gram];
        depth = length;
      }
    }
  }

  /// It is negative from the node -1.
  template <class Number>
  Number edge(const Number& node, const Number& token) const {
    return node * fanOut + token;
  }
};

/// Walks down the trie from every start, with every distance between the tokens, at once.
Results tfIdfVectorizerOp(Call& n) {
  const Tensor rows = (n[0].rank() == 1 ? n[0].withNewAxis(0) : n.withRank(0, 2)).as(DType::I64);
  const GramTrie trie(n, n.integer("min_gram_length"), n.integer("max_gram_length"));
  const Integers indexes = n.integers("ngram_indexes");
  const int64_t skips = n.integer("max_skip_count");
  if (skips < 0 || indexes.empty())
    throw n.b.error("a TfIdfVectorizer needs n-grams, and a `max_skip_count` of 0 or more");
  const Size &length = rows.extent(1), width = Size(std::ranges::max(indexes)) + 1;
  const Tensor tokens = padOrCrop(lookUpEach(n, trie.tokens, rows), {{}, {0, 1}}, -1);
  const Tensor start = n(numpy::positions(n.b, {length}, 0));
  const Tensor distance = n(numpy::positions(n.b, {minimum(length, skips) + 1, 1}, 0)) + 1;
  Tensor counts = n(numpy::zeros(n.b, {rows.extent(0), width}, {DType::F32})), node = n(Array::ofSize(0));
  for (int64_t level = 0; level < trie.depth; ++level) {
    // The first token is the same at all distances, and so counts once.
    const Tensor place =
        level == 0 ? start.withNewAxis(0) : map(Op::Minimum, start + level * distance, length);
    const Tensor token = tokens.at(place, 1);
    node = where(token < 0, -1, lookUpEach(n, trie.children, trie.edge(node, token)));
    const Tensor column = lookUpEach(n, trie.columns, node);
    counts = n(write(n.b, counts, {column.positions(0), map(Op::Maximum, column, 0)},
                     (column >= 0).as(DType::F32), ir::Write::Add));
  }
  const std::string mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = map(Op::Minimum, counts, 1);
  if (const Numbers weights = n.numbers("weights"); mode != "TF" && !weights.empty()) {
    const Array ofGrams = n.table(weights, DType::F32).fitted({std::ssize(indexes)});
    counts = counts * write(n.b, numpy::zeros(n.b, {width}, {DType::F32}), {n.table(indexes)}, ofGrams,
                            ir::Write::Set);
  }
  return n[0].rank() == 1 ? counts.at(0) : counts;
}

}  // namespace

Operators ngramOperators() { return {{"TfIdfVectorizer", tfIdfVectorizerOp}}; }

}  // namespace kiln::onnx
