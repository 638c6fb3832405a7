#include "compiler/report/data_flow.h"

#include <map>
#include <set>
#include <unordered_map>

#include "compiler/report/kernel_list.h"

namespace kiln::report {
namespace {

class FlowTracer {
 public:
  std::vector<Flow> trace(const schedule::Entry& entry) && {
    walk(entry.body, kEntry);
    for (const schedule::Buffer* result : results_) connect(result, {End::Kind::Result, result->index});
    std::vector<Flow> flows;
    flows.reserve(names_.size());
    for (auto& [ends, name] : names_) flows.push_back({ends.first, ends.second, std::move(name)});
    return flows;
  }

 private:
  using End = Flow::End;
  static constexpr int kEntry = 0;

  /// What one statement touches: buffers and variables.
  struct Touched {
    std::vector<const schedule::Buffer*> buffersRead;
    std::vector<const void*> read;
    std::vector<const void*> written;
  };

  void walk(const schedule::Block& block, int kernel) {
    for (const schedule::Statement& statement : block) {
      if (const auto* launch = std::get_if<schedule::Launch>(&statement)) {
        walk(innerOf(*launch).body, ++kernelCount_);
        continue;
      }
      if (const auto* allocate = std::get_if<schedule::Allocate>(&statement)) declare(*allocate->buffer);
      const Touched touched = touchedBy(statement);
      kernel == kEntry ? passThrough(touched) : charge(touched, {End::Kind::Kernel, kernel});
      for (const schedule::Block* inner : blocksOf(statement)) walk(*inner, kernel);
    }
  }

  void declare(const schedule::Buffer& buffer) {
    if (buffer.place == schedule::Buffer::Place::Argument)
      makers_[&buffer] = {{End::Kind::Argument, buffer.index}};
    if (buffer.place == schedule::Buffer::Place::Result) results_.push_back(&buffer);
  }

  static Touched touchedBy(const schedule::Statement& statement) {
    Touched touched;
    const auto* assign = std::get_if<schedule::Assign>(&statement);
    forEachLeaf(statement, [&](const schedule::Expr& leaf) {
      const auto* element = std::get_if<schedule::Element>(&leaf);
      const auto* pointer = std::get_if<schedule::Pointer>(&leaf);
      const auto* variable = std::get_if<const schedule::Variable*>(&leaf);
      const schedule::Buffer* buffer = element ? element->buffer : pointer ? pointer->buffer : nullptr;
      if (!buffer && !variable) return;
      const bool writes = (assign && &leaf == &assign->target) || (pointer && pointer->writes);
      (writes ? touched.written : touched.read)
          .push_back(buffer ? static_cast<const void*>(buffer) : *variable);
      if (buffer && !writes) touched.buffersRead.push_back(buffer);
    });
    if (const auto* define = std::get_if<schedule::Define>(&statement))
      touched.written.push_back(define->variable);
    return touched;
  }

  void passThrough(const Touched& touched) {
    std::set<End> makers;
    for (const void* input : touched.read) makers.insert(makers_[input].begin(), makers_[input].end());
    for (const void* output : touched.written) makers_[output].insert(makers.begin(), makers.end());
  }

  /// A kernel that has read a buffer replaces its makers. Any other writes a part beside theirs.
  void charge(const Touched& touched, End kernel) {
    for (const schedule::Buffer* input : touched.buffersRead) {
      connect(input, kernel);
      lastReader_[input] = kernel.index;
    }
    for (const void* output : touched.written) {
      if (lastReader_[output] == kernel.index) makers_[output].clear();
      makers_[output].insert(kernel);
    }
  }

  void connect(const schedule::Buffer* buffer, End reader) {
    for (const End maker : makers_[buffer]) {
      if (maker == reader) continue;
      std::string& name = names_[{maker, reader}];
      if (name.empty()) name = buffer->name;
    }
  }

  int kernelCount_ = 0;
  std::unordered_map<const void*, std::set<End>> makers_;
  std::unordered_map<const void*, int> lastReader_;
  std::vector<const schedule::Buffer*> results_;
  std::map<std::pair<End, End>, std::string> names_;
};

}  // namespace

std::vector<Flow> traceFlows(const schedule::Entry& entry) { return FlowTracer().trace(entry); }

}  // namespace kiln::report
