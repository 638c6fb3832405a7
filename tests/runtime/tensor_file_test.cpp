#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <cmath>
#include <csignal>
#include <numeric>

#include "runtime/files/literal.h"
#include "runtime/files/npy.h"
#include "tests/runtime/file_fixture.h"

namespace kiln::runtime {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;
using TensorFile = FileFixture;

template <class T>
std::string bytesOf(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

std::string npy(std::string_view descr, std::string_view shape, const std::string& data,
                bool fortran = false) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}}}\n", descr,
                                         fortran ? "True" : "False", shape);
  return "\x93NUMPY\2\0"s + bytesOf<uint32_t>({static_cast<uint32_t>(header.size())}) + header + data;
}

std::string safetensors(const std::string& header, const std::string& data) {
  return bytesOf<uint64_t>({header.size()}) + header + data;
}

Tensor tensor(std::string_view literal, DType dtype) {
  return parseLiteral("literal", literal, dtype).read(dtype);
}

TEST_F(TensorFile, NpyEncodingsAndOrders) {
  EXPECT_EQ(read("x.npy", npy("|u1", "(2L, 3L)", "\1\2\3\4\5\6", true)), "f32[2, 3] 1 3 5 2 4 6");
  EXPECT_EQ(read("x.npy", npy(">i2", "(2,)", "\xfe\xd4\0\2"s), DType::I32), "i32[2] -300 2");
  EXPECT_EQ(read("x.npy", npy("<f2", "(4,)", bytesOf<uint16_t>({0x3e00, 0xfbff, 0x0001, 0x7c00}))),
            "f32[4] 1.5 -65504 5.9604645e-08 inf");
  EXPECT_EQ(read("x.npy", npy("<f8", "()", bytesOf({0.1}))), "f32 0.1");
  EXPECT_EQ(read("x.npy", npy("<f4", "(0, 3)", "")), "f32[0, 3]");
  EXPECT_EQ(read("x.npy", npy("|b1", "(2,)", "\0\7"s), DType::Bool), "bool[2] false true");
}

TEST_F(TensorFile, NarrowDTypesRoundFloatsAndRefuseWhatDoesNotFit) {
  const std::string floats = npy("<f4", "(3,)", bytesOf({0.1F, -257.0F, 1e5F}));
  EXPECT_EQ(read("x.npy", floats, DType::BF16), "bf16[3] 0.100097656 -256 99840");
  EXPECT_EQ(read("x.npy", floats, DType::F16), "x.npy: the value 100000 at [2] is too large for f16");
  EXPECT_EQ(read("x.csv", "1.5\n-2\n", DType::F16), "f16[2, 1] 1.5 -2");
  const std::string integers = npy("<i4", "(2,)", bytesOf({-128, 257}));
  EXPECT_EQ(read("x.npy", integers, DType::F16), "f16[2] -128 257");
  EXPECT_THAT(read("x.npy", integers, DType::BF16), HasSubstr("257 at [1] cannot be held exactly as bf16"));
  EXPECT_THAT(read("x.npy", integers, DType::I8), HasSubstr("257 at [1] cannot be held exactly as i8"));
  EXPECT_THAT(read("x.npy", npy("<V2", "(1,)", "ab"), DType::BF16), HasSubstr("as happens to bfloat16"));
}

TEST_F(TensorFile, InexactConversionsNameThePlaceAndTheValue) {
  EXPECT_EQ(read("x.npy", npy("<f8", "(2, 2)", bytesOf({0.0, 2.5, 0.0, 0.0}), true), DType::I64),
            "x.npy: the value 2.5 at [1, 0] cannot be held exactly as i64");
  EXPECT_THAT(read("x.npy", npy("<f8", "(1,)", bytesOf({0x1p63})), DType::I64), HasSubstr("at [0] cannot"));
  EXPECT_THAT(read("x.npy", npy("<u8", "(1,)", bytesOf({UINT64_MAX})), DType::F64),
              HasSubstr("18446744073709551615"));
  EXPECT_THAT(read("x.npy", npy("<i4", "(1,)", bytesOf({16777217}))), HasSubstr("16777217"));
  EXPECT_THAT(read("x.npy", npy("<i4", "(1,)", bytesOf({-7})), DType::U8), HasSubstr("-7"));
  EXPECT_THAT(read("x.npy", npy("<i4", "(1,)", bytesOf({2})), DType::Bool), HasSubstr("exactly as bool"));
}

TEST_F(TensorFile, AFiniteValueIsNeverMadeInfinite) {
  EXPECT_EQ(read("x.npy", npy("<f8", "(3,)", bytesOf({1.0, -1e300, 1e300}))),
            "x.npy: the value -1e+300 at [1] is too large for f32");
  EXPECT_EQ(read("x.npy", npy("<f8", "(4,)", bytesOf<double>({3.4028235e38, 1e-300, -INFINITY, NAN}))),
            "f32[4] 3.4028235e+38 0 -inf nan");
  EXPECT_EQ(read("x.csv", "a\n3.5e38\n"), "x.csv:2: `3.5e38` in column 1 is too large for f32");
  EXPECT_EQ(read("x.csv", "1e999\n", DType::F64), "x.csv:1: `1e999` in column 1 is too large for f64");
  EXPECT_THAT(read("x.csv", "1e99999\n1\n", DType::F64), StartsWith("x.csv:1: `1e99999` in column 1 cannot"));
  for (const DType dtype : {DType::F32, DType::I64, DType::I32, DType::U8, DType::Bool})
    EXPECT_THROW(tensor("[1, 1e300]", dtype), Error) << nameOf(dtype);
}

TEST_F(TensorFile, UnsuitableNpyFilesSayWhy) {
  EXPECT_THAT(read("x.npy", npy("<f4", "(1000000000000, 3)", "")), HasSubstr("needs 12000000000000 bytes"));
  EXPECT_THAT(read("x.npy", npy("<f4", "(4611686018427387905, 4)", "0123456789abcdef")),
              HasSubstr("impossible"));
  EXPECT_THAT(read("x.npy", npy("<f4", "(-1,)", "")), HasSubstr("impossible"));
  EXPECT_THAT(read("x.npy", npy("|O", "(1,)", "")), HasSubstr("pickled"));
  EXPECT_THAT(read("x.npy", "version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS"));
}

TEST_F(TensorFile, SafetensorsMayBeUnalignedAndNarrow) {
  const std::string file = safetensors(R"({"a":{"dtype":"U8","shape":[3],"data_offsets":[0,3]},)"
                                       R"("x":{"dtype":"BF16","shape":[2],"data_offsets":[3,7]}})",
                                       "\1\2\3" + bytesOf<uint16_t>({0x3fc0, 0xc000}));
  EXPECT_EQ(read("w.safetensors", file), "f32[2] 1.5 -2");
  EXPECT_EQ(read("w.safetensors:a", file), "f32[3] 1 2 3");
  EXPECT_EQ(read("w.safetensors:b", file), "w.safetensors: no array is named `b`; it holds `a`, `x`");
}

TEST_F(TensorFile, DamagedSafetensorsSayWhy) {
  for (const auto& [header, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {R"({"x":{"dtype":"F64","shape":[1],"data_offsets":[0,4]}})", "do not fit the shape"},
           {R"({"x":{"dtype":"F32","shape":[1],"data_offsets":[400,404]}})", "cut short"},
           {R"({"x":{"dtype":"Q4","shape":[1],"data_offsets":[0,4]}})", "`Q4` is not supported"},
           {R"({"x":{"dtype":"F32","shape":[-1],"data_offsets":[0,4]}})", "`shape` is not a list of sizes"},
           {R"({"x":3})", "there is no `dtype`"},
           {R"({"__metadata__":{"kiln.format":"2"}})", "format `2`"},
           {R"({"x":)" + std::string(100'000, '['), "nested too deeply"},
       }) {
    EXPECT_THAT(read("w.safetensors", safetensors(header, "0123")), HasSubstr(message));
  }
}

TEST_F(TensorFile, IdxPlainAndGzipped) {
  const std::string idx = "\0\0\x08\2\0\0\0\2\0\0\0\1\7\xff"s;
  EXPECT_EQ(read("labels-idx2-ubyte", idx), "f32[2, 1] 7 255");
  gzFile file = gzopen((folder_ / "packed").c_str(), "w");
  gzwrite(file, idx.data(), idx.size());
  gzclose(file);
  std::string packed = readContents(folder_ / "packed");
  EXPECT_EQ(read("x.gz", packed), "f32[2, 1] 7 255");
  EXPECT_THAT(read("x.gz", packed.substr(0, packed.size() - 3)), HasSubstr("cut short"));
  packed[packed.size() - 6] ^= 1;
  EXPECT_THAT(read("x.gz", packed), HasSubstr("incorrect data check"));
}

TEST_F(TensorFile, EveryWrittenFormatReadsBack) {
  for (const char* name : {"y.npy", "y.npz", "y.safetensors", "y.csv", "y.tsv"}) {
    for (const Tensor& value :
         {tensor("[[0.1, -inf], [1e-300, nan]]", DType::F64), tensor("[true, false]", DType::Bool),
          tensor("-9223372036854775807", DType::I64), tensor("[[0.1], [16777216]]", DType::F32)}) {
      EXPECT_EQ(read(name, write(name, {{"y", value}}), value.dtype(), value.shape().size()), describe(value))
          << name;
    }
  }
  write("none.npz", {});
  EXPECT_TRUE(openArchive(folder_ / "none.npz").members.empty());
}

TEST_F(TensorFile, NoCutOrFlippedByteEscapesAsAnotherKindOfFailure) {
  const Tensor value = tensor("[[1, 2], [3, 4]]", DType::F32);
  for (const std::string name : {"y.npy", "y.npz", "y.safetensors"}) {
    const std::string good = write(name, {{"x", value}});
    for (size_t at = 0; at < good.size(); ++at) {
      EXPECT_THAT(read(name, good.substr(0, at)), StartsWith(name));
      std::string flipped = good;
      flipped[at] ^= 0x10;
      const std::string outcome = read(name, flipped);
      // Only a zip has a checksum, so only there must every change to the numbers be caught.
      if (name == "y.npz" && !outcome.starts_with(name)) {
        EXPECT_EQ(outcome, describe(value)) << at;
      }
    }
  }
}

TEST_F(TensorFile, GatherReadsSlicesAlongAnyAxis) {
  const std::vector<int64_t> indices = {2, 0, 1};
  const Tensor cube = tensor("[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]", DType::U8);
  write("rows.npz", {{"x", cube}});
  writeContents(folder_ / "columns.npy", npy("|u1", "(2, 3, 2)", "\0\6\2\10\4\12\1\7\3\11\5\13"s, true));
  for (const char* name : {"rows.npz", "columns.npy"}) {
    EXPECT_EQ(describe(open(name).gather(DType::I32, 1, indices)), "i32[2, 3, 2] 4 5 0 1 2 3 10 11 6 7 8 9")
        << name;
  }
}

TEST_F(TensorFile, ALargeFileIsMappedWithWideOffsets) {
  const Tensor shapeOnly(DType::U8, {5, int64_t{1} << 30}, nullptr);
  const std::string header = npyHeader(shapeOnly);
  writeContents(folder_ / "x.npy", header);
  std::filesystem::resize_file(folder_ / "x.npy", header.size() + shapeOnly.size() - 1);
  std::ofstream(folder_ / "x.npy", std::ios::app) << '\7';
  EXPECT_EQ(open("x.npy").read(DType::U8).elements<uint8_t>().back(), 7);
  const std::vector<int64_t> lastColumn = {(int64_t{1} << 30) - 1};
  EXPECT_EQ(describe(open("x.npy").gather(DType::U8, 1, lastColumn)), "u8[5, 1] 0 0 0 0 7");
}

TEST_F(TensorFile, ASpoolKeepsItsContentsWhenItMovesToDisk) {
  std::vector<uint32_t> numbers(3'000'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  Spool spool("numbers");
  for (size_t at = 0; at < numbers.size(); at += 1000)
    spool.append(std::as_bytes(std::span(numbers).subspan(at, 1000)));
  std::vector<uint32_t> copy(numbers.size());
  std::move(spool).finish()->read(0, std::as_writable_bytes(std::span(copy)));
  EXPECT_TRUE(copy == numbers);
}

TEST_F(TensorFile, AnAtomicFileChangesNothingUntilItIsCommitted) {
  writeContents(folder_ / "real", "old");
  std::filesystem::create_symlink("real", folder_ / "link");
  AtomicFile(folder_ / "link").write("abandoned");
  EXPECT_EQ(readContents(folder_ / "real"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_ / ""), {}), 2);

  AtomicFile file(folder_ / "link");
  file.write("new");
  file.commit();
  EXPECT_EQ(readContents(folder_ / "real"), "new");
  EXPECT_THROW(AtomicFile::checkWritable(folder_ / ""), Error);
}

TEST_F(TensorFile, AWriteRemovesTheDraftsOfKilledWritersOnly) {
  const auto files = [&] { return std::distance(std::filesystem::directory_iterator(folder_ / ""), {}); };
  writeContents(folder_ / ".kiln-notes", "mine");
  AtomicFile living(folder_ / "living");
  std::filesystem::remove(living.draftPath());  // As a linker does, to write it anew.
  writeContents(living.draftPath(), "whole");
  const auto before = files();

  const pid_t child = fork();
  if (child == 0) {
    const AtomicFile killed(folder_ / "killed");
    writeContents(killed.draftPath() + ".tmp", "a library's own draft");
    raise(SIGKILL);
  }
  waitpid(child, nullptr, 0);
  ASSERT_GT(files(), before);

  replaceFile(folder_ / "later", "");
  EXPECT_EQ(files(), before + 1);
  living.commit();
  EXPECT_EQ(readContents(folder_ / "living"), "whole");
  EXPECT_EQ(files(), 3);
}

TEST(Tensor, ANanIsShownWithoutItsSign) {
  const double negative = std::copysign(NAN, -1);
  EXPECT_EQ(describe(Tensor::view(DType::F64, &negative, {})), "f64 nan");
}

TEST(Literal, RefusesWhatIsNotARectangleOfFittingNumbers) {
  for (const char* text : {"[[1], [2, 3]]", "[1, [2]]", "[1 2]", "[1,]", "[1]]", "[[1]", "[1.5]"}) {
    EXPECT_THROW(tensor(text, DType::I32), Error) << text;
  }
}

}  // namespace
}  // namespace kiln::runtime
