// Holds the table of foreign names to the language. tests/programs/errors/hints.kiln has the messages.

#include <gmock/gmock.h>

#include <regex>
#include <sstream>

#include "compiler/frontend/embedded.h"
#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/foreign_names.h"
#include "compiler/frontend/evaluator/suggestions.h"

namespace kiln::frontend {
namespace {

/// Whether a file of Kiln's own declares it. A module's function is `ode.solve`.
bool isDeclared(const std::string& name) {
  const size_t dot = name.find('.');
  const std::string file = dot == name.npos ? "prelude/" : "std/" + name.substr(0, dot) + ".kiln";
  return std::ranges::any_of(embeddedSources(), [&](const EmbeddedSource& source) {
    return source.name.starts_with(file) &&
           source.text.find(" " + name.substr(dot + 1) + "(") != source.text.npos;
  });
}

TEST(Hints, RecommendOnlyFunctionsThatExist) {
  const std::regex call(R"(([\w.]+)\()");
  const ForeignNames syntax = {"f checkpoint derivative"};
  for (const ForeignNames& row : foreignFunctions()) {
    const std::string advice(row.ours);
    for (std::sregex_iterator match(advice.begin(), advice.end(), call), end; match != end; ++match) {
      const std::string name = match->str(1);
      EXPECT_TRUE(findBuiltin(name) || isDeclared(name) || syntax.includes(name)) << advice;
    }
  }
  for (const ForeignNames& row : foreignDistributions())
    EXPECT_TRUE(isDeclared(fmt::format("stats.{}_logcdf", row.ours))) << row.ours;
}

TEST(Hints, AreEachReachable) {
  for (const ForeignNames& row : foreignFunctions()) {
    std::istringstream names{std::string(row.names)};
    for (std::string name; names >> name;) {
      EXPECT_FALSE(findBuiltin(name)) << name;
      EXPECT_THAT(adviceForForeignName(name), testing::StartsWith(std::string(row.ours))) << name;
    }
  }
}

}  // namespace
}  // namespace kiln::frontend
