#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What the compiler made of a model, as plain data for listings and the page.

namespace kiln::report {

/// A line of the model, or nowhere if `line` is 0.
struct Place {
  std::string file;
  int line = 0;
  bool derivative = false;

  bool operator==(const Place&) const = default;
};

struct CitedLine {
  std::string text;
  Place place;
};

/// Lines of source, IR, code or assembly.
struct Listing {
  std::string title;
  std::string language;  ///< "kiln", "ir", "cpp" or "asm".
  std::vector<CitedLine> lines;
};

struct Operation {
  std::string name;
  int count = 0;
};

/// A count for one run of a kernel; inside a tile, for a full one.
struct Amount {
  std::string formula;  ///< Of dims and planned symbols; "" if nothing bounds it before the call.
  double value = 0;
};

/// A kernel, without those that it runs. An entry's first is its own function.
struct Kernel {
  std::string name;      ///< "kernel_3_h"
  std::string label;     ///< As a profile calls it: "h".
  std::string function;  ///< The symbol of its code, which kernels that differ only in names share.
  int parent = -1;
  int profileSite = -1;
  std::string layer;
  std::vector<CitedLine> sources;  ///< The line that it is named for, and then the others in order.
  std::vector<Operation> operations;
  std::vector<std::string> shapes;
  Amount flops;
  Amount bytes;

  bool answersTo(const std::string& word) const { return word == name || word == label || word == function; }
};

/// Data that one part of a call hands to another.
struct Flow {
  struct End {
    enum class Kind : uint8_t { Kernel, Argument, Result } kind;
    int index;

    auto operator<=>(const End&) const = default;
  };
  End from;
  End to;
  std::string name;
};

/// A buffer in a planned workspace.
struct PlacedBuffer {
  std::string name;
  std::string type;
  Place place;
  int device = 0;
  int64_t offset = 0;
  int64_t bytes = 0;   ///< Of one copy.
  int64_t copies = 0;  ///< Where workers keep their buffers, how many there are; otherwise 0.
  int first = 0;       ///< The moments of its lifetime, which have an order and no unit.
  int last = 0;
};

struct EntryAnatomy {
  std::vector<Kernel> kernels;  ///< In program order, each after its parent.
  std::vector<Flow> flows;
  std::vector<PlacedBuffer> buffers;
  std::vector<Place> loops;  ///< Of those in a memory report.
};

}  // namespace kiln::report
