#include "runtime/files/gzip.h"

#include <zlib.h>

#include <new>

#include "runtime/error.h"

namespace kiln::runtime {

SharedBytes gunzip(const ByteSource& packed) {
  constexpr int kExpectGzipHeader = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kExpectGzipHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);

  std::string input;
  uint64_t offset = 0;
  int status = Z_OK;
  return spoolStream(packed.name(), [&](std::span<std::byte> out) {
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = out.size();
    while (stream.avail_out > 0) {
      if (stream.avail_in == 0) {
        input = packed.peek(offset, kChunkBytes);
        offset += input.size();
        stream.next_in = reinterpret_cast<Bytef*>(input.data());
        stream.avail_in = input.size();
      }
      if (status == Z_STREAM_END) {
        if (stream.avail_in == 0) break;
        inflateReset(&stream);  // Gzip files may be joined end to end.
      }
      status = inflate(&stream, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END) {
        throw badInput(packed.name(), "damaged gzip data: {}", stream.msg ? stream.msg : "it is cut short");
      }
    }
    return out.size() - stream.avail_out;
  });
}

}  // namespace kiln::runtime
