#include "runtime/model/renaming.h"

#include <algorithm>
#include <sstream>

#include "runtime/model/name_patterns.h"
#include "runtime/model/signature.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr std::string_view kTransposeSuffix = ".T";

struct RenameRule {
  std::string text;
  std::string pattern;
  std::vector<std::string> targets;
};

/// A key under its present name.
struct RenamedKey {
  std::string key;
  std::string name;
  bool isTransposed = false;
};

RenameRule parseRule(std::string_view text) {
  const auto fault = [&](std::string_view reason) {
    return Error(Fault::Usage, "the rule {} {}", quote(text), reason);
  };
  const size_t equals = text.find('=');
  if (equals == 0 || std::ranges::count(text, '=') != 1)
    throw fault("is not written KEY=NAME, as in `*.weight=*.W.T`");
  RenameRule rule{std::string(text), std::string(trim(text.substr(0, equals)))};
  std::istringstream targets{std::string(text.substr(equals + 1))};
  for (std::string target; std::getline(targets, target, ',');) {
    if (trim(target).empty()) throw fault("has an empty name");
    if (std::ranges::count(target, '*') > std::ranges::count(rule.pattern, '*'))
      throw fault("has more `*` in a name than in the key");
    rule.targets.emplace_back(trim(target));
  }
  return rule;
}

std::vector<RenameRule> parseRules(std::span<const std::string> texts) {
  std::vector<RenameRule> rules;
  for (const std::string& text : texts) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (const std::string_view rule = trim(line); !rule.empty() && !rule.starts_with('#'))
        rules.push_back(parseRule(rule));
    }
  }
  return rules;
}

RenamedKey renamed(RenamedKey key, std::string_view target, std::span<const std::string_view> matches,
                   const kiln_descriptor& model) {
  key.name.clear();
  auto match = matches.begin();
  for (const char letter : target) key.name += letter == '*' ? *match++ : std::string_view(&letter, 1);
  // A tensor may be called `T` itself.
  if (target.ends_with(kTransposeSuffix) && !indexOf(statesOf(model), key.name)) {
    key.name.resize(key.name.size() - kTransposeSuffix.size());
    key.isTransposed = !key.isTransposed;
  }
  return key;
}

/// A rule that names nothing is a slip, which might leave a square matrix untransposed. One that leaves keys
/// out may be meant for another version of the checkpoint.
std::vector<RenamedKey> applyRule(const RenameRule& rule, const std::vector<RenamedKey>& keys,
                                  const kiln_descriptor& model, std::string_view file) {
  std::vector<RenamedKey> results;
  std::vector<std::string> unmatched;
  for (const RenamedKey& key : keys) {
    if (const auto matches = matchPattern(rule.pattern, key.name)) {
      for (const std::string& target : rule.targets) results.push_back(renamed(key, target, *matches, model));
    } else {
      results.push_back(key);
      unmatched.push_back(key.name);
    }
  }
  if (unmatched.size() < keys.size() || rule.targets.empty()) return results;
  throw badInput(file, "the rule {} matches no key; after any earlier rules, the nearest are {}",
                 quote(rule.text), listNames(nearestNames(rule.pattern, unmatched)));
}

}  // namespace

Archive renameKeys(Archive archive, std::span<const std::string> rules, const kiln_descriptor& model) {
  std::vector<RenamedKey> keys;
  for (const std::string& key : archive.keys()) keys.push_back({key, key});
  for (const RenameRule& rule : parseRules(rules)) keys = applyRule(rule, keys, model, archive.name);

  const auto members = std::exchange(archive.members, {});
  for (const auto& [key, name, isTransposed] : keys) {
    const std::function<StoredArray()>& open = members.at(key);
    const auto transposed = [open] { return open().transposed(); };
    if (archive.members.emplace(name, isTransposed ? transposed : open).second) continue;
    throw badInput(archive.name, "the rules give both {} and {} the name {}",
                   quote(std::ranges::find(keys, name, &RenamedKey::name)->key), quote(key), quote(name));
  }
  return archive;
}

}  // namespace kiln::runtime
