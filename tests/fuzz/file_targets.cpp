#include <algorithm>
#include <stdexcept>

#include "runtime/error.h"
#include "runtime/files/csv.h"
#include "runtime/files/idx.h"
#include "runtime/files/npy.h"
#include "runtime/files/safetensors.h"
#include "tests/fuzz/targets.h"

namespace kiln::fuzz {
namespace {

using namespace runtime;

constexpr DType kDTypes[] = {DType::Bool, DType::U8,  DType::I32,  DType::I64, DType::F32,
                             DType::F64,  DType::F16, DType::BF16, DType::I8};

SharedBytes asFile(std::string_view contents) {
  Spool spool("input");
  spool.append(std::as_bytes(std::span(contents)));
  return std::move(spool).finish();
}

bool accepts(const std::function<void()>& read) try {
  read();
  return true;
} catch (const Error& error) {
  // No file as small as a fuzzer's may exhaust memory.
  if (error.fault() != Fault::Input) throw;
  return false;
}

/// The last row, as `kiln train` would stream it, must be the end of the whole array.
void readBothWays(const StoredArray& array, DType dtype) {
  const Tensor whole = array.read(dtype);
  if (whole.shape().empty() || whole.shape().front() == 0) return;
  const int64_t last = whole.shape().front() - 1;
  const Tensor row = array.gather(dtype, 0, {&last, 1});
  if (!std::equal(row.bytes().rbegin(), row.bytes().rend(), whole.bytes().rbegin()))
    throw std::logic_error("a row differs from the same row of the whole array");
}

void readAsEachDType(const StoredArray& array) {
  for (const DType dtype : kDTypes) accepts([&] { readBothWays(array, dtype); });
}

}  // namespace

bool npy(std::string_view input) {
  return accepts([&] { readAsEachDType(openNpy(asFile(input))); });
}

bool idx(std::string_view input) {
  return accepts([&] { readAsEachDType(openIdx(asFile(input))); });
}

bool safetensors(std::string_view input) {
  return accepts([&] {
    const Archive archive = openSafetensors(asFile(input));
    for (const std::string& key : archive.keys()) readAsEachDType(archive.open(key));
  });
}

bool csv(std::string_view input) {
  // The input's length picks one further request, so that every byte of it can be text.
  const size_t pick = input.size();
  const TableRequest requests[] = {
      {DType::F64, 2},
      {kDTypes[pick % 6], pick / 6 % 4,
       pick / 24 % 2 ? std::vector<std::string>{"b", "a"} : std::vector<std::string>{}}};
  return std::count_if(std::begin(requests), std::end(requests), [&](const TableRequest& request) {
           return accepts([&] {
             readBothWays(openCsv(asFile(input), request, [](const std::string&) {}), request.dtype);
           });
         }) > 0;
}

}  // namespace kiln::fuzz
