#include "tests/generator/writing/motifs.h"

#include "tests/generator/writing/request.h"

namespace kiln::generator {
namespace {

/// Writes statements whose names no other statement knows.
class Motif {
 public:
  Motif(Draft& draft, Code& block) : draft_(draft), block_(block) {}

  std::string let(const Code& value) {
    std::string name = draft_.newName("m");
    add({"$ = $", {name, value}});
    return name;
  }

  void add(Code statement) { block_.parts.push_back(std::move(statement)); }

  /// A bounded tensor, which the gradient is taken by.
  std::string input(const Shape& shape) {
    const Type type{draft_.real, shape};
    const Code value = draft_.percent(60) ? Code(draft_.addArgument(type).name)
                                          : Code("sin($)", {expression(draft_, type, draft_.below(2))});
    return inputs_.emplace_back(Variable{let(value), type}).name;
  }

  /// Brings the cost and its gradients into scope.
  void finish(const Code& cost) {
    const std::string total = draft_.locals.emplace_back(Variable{let(cost), {draft_.real, {}}}).name;
    Code names = Code::list(", ");
    for (const Variable& input : inputs_) names.parts.emplace_back(input.name);
    const std::string gradients = let({"grad($, [$], disconnected=\"zero\")", {total, names.text()}});
    for (int i = 0; i < inputs_.size(); ++i)
      draft_.locals.push_back({let({"$[$]", {gradients, i}}), inputs_[i].type});
  }

 private:
  Draft& draft_;
  Code& block_;
  std::vector<Variable> inputs_;
};

/// Some terms of a cost, each of which reads `x`, in place of every `#`.
Code someOf(Draft& draft, const std::vector<std::string>& patterns, const std::string& x) {
  Code terms = Code::list(" + ");
  for (int count = draft.between(1, 3); count > 0; --count) {
    std::string term = draft.among(patterns);
    for (size_t place = 0; (place = term.find('#')) != std::string::npos;) term.replace(place, 1, x);
    terms.parts.emplace_back(term);
  }
  return terms;
}

}  // namespace

void pairs(Draft& draft, Code& block) {
  Motif motif(draft, block);
  const Size n = draft.sizeBeside({}, 0, 65), m = draft.percent(50) ? n : draft.sizeBeside({n});
  const Size width = draft.sizeBeside({n, m}, 0, 9);
  const Shape batch = draft.percent(40) ? Shape{draft.sizeBeside({n, m, width}, 0, 5)} : Shape{};
  const std::string x = motif.input(inserting({n, width}, 0, batch)),
                    y = motif.input(inserting({m, width}, 0, batch));
  const Code differences("($[..., None, :] - $[..., None, :, :])", {x, y});
  std::string scores =
      motif.let(draft.among<Code>({{"$ @ $.mT", {x, y}},
                                   {"exp(-sum(square($), -1))", {differences}},
                                   {"sum(tanh($ @ $), -1)", {differences, motif.input({width, 3})}}}));
  if (draft.percent(30))
    scores = motif.let({"where(arange($) <= arange($)[:, None], $, -3)", {m, n, scores}});
  if (draft.percent(30))
    scores = motif.let({"$ * cos($(arange($)[:, None] - arange($)))", {scores, draft.real, n, m}});
  if (m == n && draft.percent(30)) scores = motif.let({"$ + $.mT / 2", {scores, scores}});
  if (draft.percent(20)) {
    const std::string v = motif.let({"sum($, -1)", {y}});
    motif.add({"for $ in range(2) {\n$ = sin(sum($ * $[..., None, :], -2))\n}",
               {draft.newName("step"), v, scores, v}});
    return motif.finish({"sum(sin($))", {v}});
  }
  if (!draft.isSmooth && draft.percent(30)) scores = motif.let({"dropout($, 0.25)", {scores}});
  if (!draft.isSmooth && draft.least(n) > 0 && draft.least(m) > 0 && draft.percent(50))
    return motif.finish(
        someOf(draft, {"sum(max(#, -1))", "sum(min(#, -2))", "sin(sum(max(#, -2)))"}, scores));
  motif.finish(someOf(draft,
                      {"sum(sin(softmax(#) @ " + y + "))", "sum(sin(#.mT @ " + x + "))",
                       "sin(sum(square(#)))", "sum(sin(sum(#, -2)))", "sum(log1p(sum(exp(#), -1)))",
                       "sum(square(# - sum(#, -2)[..., None, :] / 9))", "sum(sin(sum(softmax(#, -2), -1)))"},
                      scores));
}

void messages(Draft& draft, Code& block) {
  Motif motif(draft, block);
  const Size nodes = draft.sizeBeside({}, 1, 17), edges = draft.sizeBeside({}) * 3,
             width = draft.sizeBeside({edges});
  const std::string x = motif.input({nodes, width});
  const std::string from = motif.let(indices(draft, nodes, {edges}, 1)),
                    to = motif.let(indices(draft, nodes, {edges}, 1));
  std::string sent = motif.let({"sin($[$] - $[$] / 2) * $[:, None]", {x, from, x, to, motif.input({edges})}});
  if (draft.percent(40) && draft.fits({width, width}))
    sent = motif.let({"tanh($ @ $)", {sent, motif.input({width, width})}});
  const std::string y = motif.let({"$ * $", {x, draft.below(2)}});
  motif.add({"$[$] += $", {y, to, sent}});
  if (draft.percent(50)) motif.add({"$[$] -= $ / 3", {y, from, sent}});
  motif.finish({"sum(sin($))", {y}});
}

void layers(Draft& draft, Code& block) {
  Motif motif(draft, block);
  const Size rows = draft.sizeBeside({}, 0, 65), width = draft.sizeBeside({rows}, 0, 17);
  const std::string w = motif.input({width, width});
  std::vector<std::string> outputs{motif.input({rows, width})};
  for (int count = draft.between(5, 9); count > 0; --count) {
    const std::string x = outputs.back();
    const std::string h = motif.let({"sin($ - sum($, 0) / ($ + 1))", {x, x, rows}});
    outputs.push_back(motif.let(
        draft.among<Code>({{"tanh($ @ $) + $", {h, w, draft.among(outputs)}},
                           {"softmax($ @ $)", {h, w}},
                           {"reshape(cumsum(sin(reshape($, [$])), 0) / ($ + 1), $)",
                            {h, rows * width, rows * width, Shape{rows, width}}},
                           {"concatenate([$, tanh($)], 1) @ concatenate([$, $.T], 0) / 4", {h, x, w, w}}})));
  }
  motif.finish({"sum(sin($))", {outputs.back()}});
}

void recurrences(Draft& draft, Code& block) {
  Motif motif(draft, block);
  const Size steps = draft.sizeBeside({}, 0, 65) + draft.among({0, 0, 3}),
             width = draft.sizeBeside({steps}, 0, 17) + 1;
  const Shape batch = draft.percent(40) ? Shape{draft.sizeBeside({steps, width}, 0, 5)} : Shape{};
  const std::string xs = motif.input(inserting({steps, 2}, 1, batch)), u = motif.input({2, width});
  const std::string w = motif.input({width, width});
  const auto recur = [&](const Code& sequence) {
    const std::string h = motif.let({"zeros($, $)", {inserting({width}, 0, batch), draft.real}});
    const std::string step = draft.newName("e"), rows = draft.newName("m");
    const bool isIndexed = draft.percent(30);
    const std::string all = motif.let(sequence);
    motif.add({"for $ in $ {\n$ = sin($ @ $ / $ + $)\ncollect $ = $\n}",
               {step, isIndexed ? Code("range($)", {steps}) : Code(all), h, h, w, width,
                isIndexed ? Code("$[$]", {all, step}) : Code(step), rows, h}});
    return rows;
  };
  const Code inputs = draft.among<Code>({{"$ @ $", {xs, u}}, {"tanh($ @ $ + $[0])", {xs, u, u}}});
  std::string rows = recur(inputs);
  if (draft.percent(30)) rows = recur({"$ @ $ / $", {rows, w, width}});
  if (draft.percent(25))
    rows = motif.let({"concatenate([$, $[::-1]], -1)", {rows, recur({"($)[::-1]", {inputs}})}});

  std::vector<std::string> terms{
      "sum(square(#))",
      "sum(sin(sum(#, 0)))",
      "sum(square(# - sum(#, 0) / 9))",
      "sum(sin(cumsum(sum(#, -1), 0)))",
      "sum(#[::-1] * " + xs + "[..., :1])",
      "sum(sin(#[::3]))",
      "sum(sin(swapaxes(#, 0, -2) @ ones([#.shape[-1], 2], " + Code(draft.real).text() + ")))"};
  if (draft.least(steps) >= 3) {
    terms.insert(terms.end(),
                 {"sum(square(#[1:] - #[:-1]))", "sum(sin(#[2:] * #[:-2]) * " + xs + "[1:-1, ..., 1:])",
                  "sum(#[-2] * #[0])", "sum(square(#[-3:]))", "sum(logsumexp(#, 0))",
                  "sum(square(#[" +
                      indices(draft, steps, draft.percent(50) ? Shape{} : Shape{steps}, 1).text() + "]))"});
    if (!draft.isSmooth) terms.insert(terms.end(), {"sum(max(#, 0))", "sum(min(maximum(#[1:], 0), 0))"});
  }
  motif.finish(someOf(draft, terms, rows));
}

void fillings(Draft& draft, Code& block) {
  Motif motif(draft, block);
  const int lag = draft.between(0, 3);
  const Size steps = draft.sizeBeside({}, 0, 33) + draft.among({0, lag}),
             width = draft.sizeBeside({steps}, 0, 9);
  const std::string t = draft.newName("e"), i = draft.newName("e");
  const std::string lead = draft.among<std::string>({"", "", ":, ", i + ", "});
  const std::string start = motif.input(lead.empty() ? Shape{steps, width} : Shape{width, steps});
  const std::string rows = motif.let({"$ * $", {start, draft.below(2)}}), gain = motif.input({});
  const bool isBackward = draft.percent(40), isAhead = draft.percent(20);
  const auto row = [&](int distance) {
    return Code("$[$$ + $]", {rows, lead, t, isBackward ? distance : -distance});
  };
  const int first = isAhead ? 0 : lag, spare = isAhead ? lag : 0;
  Code step = Code::list("\n");
  for (int count = draft.between(1, 2); count > 0; --count) {
    const auto read = [&] { return row(draft.between(-spare, first)); };
    step.parts.push_back(
        {"$ $ sin($ * $ + $ / 2)", {row(0), draft.among({"=", "=", "+="}), read(), gain, read()}});
  }
  const Code range = isBackward ? Code("range($, $, -1)", {steps - 1 - first, spare - 1})
                                : Code("range($, $)", {first, steps - spare});
  const Code loop("for $ in $ {\n$\n}", {t, range, step});
  motif.add(lead.starts_with(i) ? Code("for $ in range($) {\n$\n}", {i, width, loop}) : loop);
  motif.finish(someOf(draft, {"sum(square(#))", "sum(sin(sum(#, 0)))", "sum(# * " + start + ")"}, rows));
}

void penalty(Draft& draft, Code& block) {
  Motif motif(draft, block);
  const Size steps = draft.sizeBeside({}, 0, 33);
  const Shape shape{draft.sizeBeside({steps})};
  const std::string xs = motif.input({steps}), w = motif.input(shape), v = motif.let({"cos($)", {w}});
  const std::string h = motif.let(v), x = draft.newName("e");
  motif.add({"for $ in $$ {\n$ = sin($ * $ + $ * $)\n}",
             {x, xs, draft.among({"", "", " checkpoint(every=3)"}), h, h, w, x, v}});
  const std::string cost = motif.let({"sum(square($))", {h}});
  const std::string slopes =
      motif.let({"grad($, [$, $], disconnected=\"zero\")", {cost, w, draft.among({v, xs})}});
  motif.finish({"sum(square($[0])) + sum(sin($[1])) + $ * $", {slopes, slopes, cost, draft.below(2)}});
}

}  // namespace kiln::generator
