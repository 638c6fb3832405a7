#include "runtime/files/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/files/tensor_file.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

/// The names that the model hub uses, best first.
constexpr const char* kUsualNames[] = {"model.safetensors.index.json", "model.safetensors",
                                       "pytorch_model.bin.index.json", "pytorch_model.bin"};

bool isShardIndex(const std::string& path) { return path.ends_with(".json"); }

/// The path itself, unless it is a folder.
std::string findCheckpoint(const std::string& path) {
  if (!isFolder(path)) return path;
  const std::filesystem::path folder = path;
  std::error_code fault;
  for (const char* name : kUsualNames) {
    if (std::filesystem::exists(folder / name, fault)) return folder / name;
  }
  for (const std::string_view ending : {".safetensors.index.json", ".safetensors"}) {
    std::vector<std::string> names;
    for (const auto& file : std::filesystem::directory_iterator(folder, fault)) {
      std::string name = file.path().filename();
      if (name.ends_with(ending) && !name.starts_with('.')) names.push_back(std::move(name));
    }
    if (fault) throw badInput(path, "cannot open: {}", fault.message());
    if (names.size() == 1) return folder / names.front();
    std::ranges::sort(names);
    if (!names.empty())
      throw badInput(path, "this folder holds {}, and no `{}`; name the file to read", listNames(names),
                     kUsualNames[0]);
  }
  throw badInput(path, "this folder holds no .safetensors file, and no index of shards");
}

/// Each key's shard, by its path.
std::map<std::string, std::string> readShardIndex(const std::string& path) {
  constexpr uint64_t kLongestIndex = 100'000'000;
  const auto limitDepth = [&](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    if (depth > 32) throw badInput(path, "damaged index: it is nested too deeply");
    return true;
  };
  const auto index =
      nlohmann::json::parse(openBytes(path)->peek(0, kLongestIndex), limitDepth, /*allow_exceptions=*/false);
  if (index.is_discarded()) throw badInput(path, "damaged index: it is not JSON, or is cut short");
  const auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object())
    throw badInput(path, "this is not an index of shards, since it has no `weight_map`");
  std::map<std::string, std::string> shards;
  for (const auto& item : places->items()) {
    const std::string name = item.value().is_string() ? item.value().get<std::string>() : "";
    const std::filesystem::path shard = std::filesystem::path(name).lexically_normal();
    if (shard.empty() || shard.is_absolute() || *shard.begin() == "..")
      throw badInput(path, "the shard of {} is not a file in the index's folder", quote(item.key()));
    shards[item.key()] = std::filesystem::path(path).parent_path() / shard;
  }
  return shards;
}

Archive openShards(const std::string& indexPath) {
  Archive whole{.name = indexPath};
  std::map<std::string, Archive> shards;
  for (const auto& [key, path] : readShardIndex(indexPath)) {
    if (!shards.contains(path)) {
      shards[path] = openArchive(path);
      whole.metadata.merge(shards[path].metadata);
    }
    if (!whole.members.insert(shards[path].members.extract(key)).inserted)
      throw badInput(path, "it has no {}, though {} says so", quote(key), indexPath);
  }
  return whole;
}

}  // namespace

Archive openCheckpoint(const std::string& path) {
  const std::string file = findCheckpoint(path);
  return isShardIndex(file) ? openShards(file) : openArchive(file);
}

std::vector<std::string> checkpointFiles(const std::string& path) {
  const std::string file = findCheckpoint(path);
  std::set<std::string> files = {file};
  if (isShardIndex(file)) {
    for (const auto& [key, shard] : readShardIndex(file)) files.insert(shard);
  }
  return {files.begin(), files.end()};
}

}  // namespace kiln::runtime
