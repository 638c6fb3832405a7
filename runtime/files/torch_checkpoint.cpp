#include "runtime/files/torch_checkpoint.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "runtime/files/pickle.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

using Pickled = PickledValue::Kind;

constexpr uint64_t kLongestPickle = uint64_t{16} << 20;
constexpr std::string_view kPickleName = "/data.pkl";

constexpr std::pair<std::string_view, Encoding> kStorageTypes[] = {
    {"BoolStorage", {Encoding::Kind::Bool, 1}},   {"ByteStorage", {Encoding::Kind::Unsigned, 1}},
    {"CharStorage", {Encoding::Kind::Signed, 1}}, {"ShortStorage", {Encoding::Kind::Signed, 2}},
    {"IntStorage", {Encoding::Kind::Signed, 4}},  {"LongStorage", {Encoding::Kind::Signed, 8}},
    {"HalfStorage", {Encoding::Kind::Float, 2}},  {"BFloat16Storage", {Encoding::Kind::BrainFloat, 2}},
    {"FloatStorage", {Encoding::Kind::Float, 4}}, {"DoubleStorage", {Encoding::Kind::Float, 8}}};

/// A storage's elements, from `start` on.
struct TorchStorage {
  SharedBytes bytes;
  uint64_t start;
  uint64_t size;
};

using FindStorage = std::function<TorchStorage(std::string_view key)>;

/// A checkpoint's pickles, which its tensors keep.
struct Pickles {
  Pickles(std::string file, std::string contents) : name(std::move(file)), text(std::move(contents)) {}

  std::string name;
  std::string text;
  Unpickler reader{text, name};
};

const PickledValue& itemOf(const PickledValue& sequence, size_t place, Pickled kind, std::string_view name) {
  if (place < sequence.items.size() && sequence.items[place]->kind == kind) return *sequence.items[place];
  throw badInput(name, "damaged: a tensor is not described as PyTorch describes one");
}

Shape sizesIn(const PickledValue& sequence, std::string_view name) {
  Shape sizes;
  for (size_t i = 0; i < sequence.items.size(); ++i)
    sizes.push_back(itemOf(sequence, i, Pickled::Integer, name).integer);
  return sizes;
}

/// A storage's id is ("storage", its type, its key, its device, its length).
Encoding encodingOfStorage(const PickledValue& id, std::string_view name) {
  const std::string_view type = itemOf(id, 1, Pickled::Global, name).text;
  for (const auto& [spelling, encoding] : kStorageTypes) {
    if (spelling == type) return encoding;
  }
  throw badInput(name, "the dtype of {} is not supported", quote(type));
}

bool hasDenseStrides(const Shape& shape, const Shape& strides, bool columnMajor) {
  if (std::ranges::count(shape, 0) > 0) return true;
  int64_t wanted = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = columnMajor ? i : shape.size() - 1 - i;
    if (shape[axis] > 1 && strides[axis] != wanted) return false;
    wanted *= shape[axis];
  }
  return true;
}

/// How many elements lie from a tensor's first to its last; nothing if the strides are impossible.
std::optional<uint64_t> extentOf(const Shape& shape, const Shape& strides) {
  int64_t last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t reach = 0;
    if (strides[axis] < 0 || __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last))
      return std::nullopt;
  }
  return static_cast<uint64_t>(last) + 1;
}

/// A copy of a tensor with other strides, such as a filter whose channels come last.
SharedBytes inRowMajorOrder(const TorchStorage& part, size_t width, const Shape& shape,
                            const Shape& strides) {
  std::vector<std::byte> stored(part.size);
  part.bytes->read(part.start, stored);
  Spool copy(part.bytes->name());
  for (int64_t place = 0, count = *byteCount(shape, 1); place < count; ++place) {
    const Shape position = positionOf(place, shape);
    const int64_t offset = std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
    copy.append(std::span(stored).subspan(offset * width, width));
  }
  return std::move(copy).finish();
}

/// `call` is `_rebuild_tensor_v2(storage, offset, shape, strides, …)`, perhaps inside `_rebuild_parameter`.
StoredArray openTorchTensor(const PickledValue* call, const FindStorage& findStorage,
                            const std::string& name) {
  if (call->parts[0]->text.starts_with("_rebuild_parameter"))
    call = &itemOf(*call->parts[1], 0, Pickled::Call, name);
  if (call->parts[0]->text != "_rebuild_tensor_v2" && call->parts[0]->text != "_rebuild_tensor")
    throw badInput(name, "Kiln reads only dense tensors of the usual dtypes, and this one is made by {}",
                   quote(call->parts[0]->text));
  const PickledValue& arguments = *call->parts[1];
  const PickledValue& id = *itemOf(arguments, 0, Pickled::PersistentId, name).parts[0];
  const Encoding encoding = encodingOfStorage(id, name);
  const TorchStorage storage = findStorage(itemOf(id, 2, Pickled::Text, name).text);
  const uint64_t first = itemOf(arguments, 1, Pickled::Integer, name).integer,
                 length = storage.size / encoding.size;
  const Shape shape = sizesIn(itemOf(arguments, 2, Pickled::Sequence, name), name);
  const Shape strides = sizesIn(itemOf(arguments, 3, Pickled::Sequence, name), name);
  const std::optional<int64_t> count = byteCount(shape, 1);
  if (!count || strides.size() != shape.size())
    throw badInput(name, "damaged: it claims the impossible shape {}", formatShape(shape));
  // The last argument is there only for a view that PyTorch has yet to negate or conjugate.
  if (arguments.items.size() > 6 && !arguments.items[6]->items.empty())
    throw badInput(name, "it is a negated view; save it after `.resolve_neg()`");
  const std::optional<uint64_t> extent = *count == 0 ? 0 : extentOf(shape, strides);
  if (!extent || first > length || *extent > length - first)
    throw badInput(name, "cut short or damaged: the shape {} does not fit its storage", formatShape(shape));
  if (static_cast<uint64_t>(*count) > *extent)
    throw badInput(name, "it repeats elements, by the strides {}; save it after `.contiguous()`",
                   formatShape(strides));
  const TorchStorage part{storage.bytes, storage.start + first * encoding.size, *extent * encoding.size};
  for (const bool columnMajor : {false, true}) {
    if (hasDenseStrides(shape, strides, columnMajor))
      return {name, part.bytes, {encoding, shape, part.start, columnMajor}};
  }
  return {name, inRowMajorOrder(part, encoding.size, shape, strides), {encoding, shape}};
}

bool isPickledDict(const PickledValue& value) {
  return value.kind == Pickled::Dict ||
         (value.kind == Pickled::Call && value.parts[0]->text == "OrderedDict");
}

Archive listTorchTensors(const std::shared_ptr<Pickles>& pickles, const PickledValue& root,
                         const FindStorage& findStorage) {
  constexpr size_t kLongestKey = 1024;
  Archive archive{.name = pickles->name};
  if (!isPickledDict(root))
    throw badInput(
        archive.name,
        "this PyTorch file holds no dict of tensors; write it with `torch.save(model.state_dict(), …)`");
  std::vector<std::pair<std::string, const PickledValue*>> pending = {{"", &root}};
  std::set<const PickledValue*> seen = {&root};
  while (!pending.empty()) {
    const auto [prefix, dict] = pending.back();
    pending.pop_back();
    for (size_t i = 0; i + 1 < dict->items.size(); i += 2) {
      const PickledValue& label = *dict->items[i];
      const PickledValue* value = dict->items[i + 1];
      if (prefix.size() + label.text.size() > kLongestKey)
        throw badInput(archive.name, "damaged: a key is too long");
      const std::string key =
          prefix + (label.kind == Pickled::Integer ? std::to_string(label.integer) : std::string(label.text));
      if (isPickledDict(*value) && seen.insert(value).second) pending.emplace_back(key + ".", value);
      if (value->kind != Pickled::Call || !value->parts[0]->text.starts_with("_rebuild_")) continue;
      const auto open = [pickles, value, findStorage, key] {
        return openTorchTensor(value, findStorage, memberName(pickles->name, key));
      };
      if (!archive.members.emplace(key, open).second)
        throw badInput(archive.name, "two of its tensors have the key {}", quote(key));
    }
  }
  return archive;
}

ZipMembers::const_iterator findPickle(const ZipMembers& members) {
  return std::ranges::find_if(members,
                              [](const auto& member) { return member.first.ends_with(kPickleName); });
}

Error missingStorage(std::string_view name, std::string_view key) {
  return badInput(name, "damaged: it lacks the storage {}", quote(key));
}

}  // namespace

bool isTorchZip(const ZipMembers& members) { return findPickle(members) != members.end(); }

Archive openTorchZip(const std::string& name, const ZipMembers& members) {
  const auto& [path, open] = *findPickle(members);
  const std::string folder = path.substr(0, path.size() - kPickleName.size());
  if (const auto order = members.find(folder + "/byteorder");
      order != members.end() && order->second(name)->peek(0, 3) == "big")
    throw badInput(name, "it was saved on a big-endian machine; save its tensors as safetensors");
  const auto pickles = std::make_shared<Pickles>(name, open(name)->peek(0, kLongestPickle));
  // Opening a storage reads it through, and many tensors may lie in one.
  const auto opened = std::make_shared<std::map<std::string, SharedBytes>>();
  const auto findStorage = [=, all = std::make_shared<const ZipMembers>(members)](std::string_view key) {
    const auto member = all->find(fmt::format("{}/data/{}", folder, key));
    if (member == all->end()) throw missingStorage(name, key);
    SharedBytes& bytes = (*opened)[member->first];
    if (!bytes) bytes = member->second(name);
    return TorchStorage{bytes, 0, bytes->size()};
  };
  return listTorchTensors(pickles, pickles->reader.next(), findStorage);
}

/// It holds three pickles about the format, that of the tensors, and one that lists the storages. Each of
/// those follows, after its length in elements.
Archive openLegacyTorch(const SharedBytes& bytes) {
  const std::string& name = bytes->name();
  const auto pickles = std::make_shared<Pickles>(name, bytes->peek(0, kLongestPickle));
  for (int i = 0; i < 3; ++i) pickles->reader.next();
  const PickledValue& root = pickles->reader.next();
  std::map<std::string_view, const PickledValue*> ids;
  for (const PickledValue& value : pickles->reader.values()) {
    if (value.kind == Pickled::PersistentId && value.parts[0]->items.size() > 2)
      ids[value.parts[0]->items[2]->text] = value.parts[0];
  }
  const PickledValue& keys = pickles->reader.next();
  const auto storages = std::make_shared<std::map<std::string_view, TorchStorage>>();
  uint64_t start = pickles->reader.position();
  for (const PickledValue* key : keys.items) {
    if (!ids.contains(key->text)) throw missingStorage(name, key->text);
    const uint64_t length = bytes->readLittleEndian(start, sizeof length, "a storage's length");
    const uint64_t size = std::min(length, bytes->size()) * encodingOfStorage(*ids[key->text], name).size;
    start += sizeof length;
    bytes->require(start, size, "a storage");
    (*storages)[key->text] = {bytes, start, size};
    start += size;
  }
  return listTorchTensors(pickles, root, [storages, name](std::string_view key) {
    if (!storages->contains(key)) throw missingStorage(name, key);
    return storages->at(key);
  });
}

}  // namespace kiln::runtime
