#include "compiler/report/page.h"
#include "runtime/files/atomic_file.h"
#include "runtime/text.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/overwriting.h"
#include "tools/kiln/page_data.h"
#include "tools/kiln/terminal/kernel_listing.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

struct TextForm {
  std::string_view name;
  Form form;
  std::string_view comment;  ///< What starts one.
};

constexpr TextForm kForms[] = {{"ir", Form::Ir, "#"},      {"cpp", Form::Cpp, "//"},
                               {"llvm", Form::Llvm, ";"},  {"asm", Form::Assembly, "# "},
                               {"cuda", Form::Cuda, "//"}, {"ptx", Form::Ptx, "//"}};

const TextForm& readForm(const std::string& name) {
  for (const TextForm& form : kForms) {
    if (form.name == name) return form;
  }
  throw Error(Fault::Usage, "--emit takes ir, cpp, cuda, llvm, asm, ptx, kernels or html, not {}",
              quote(name));
}

void listPasses(const CommandLine& line) {
  line.limitOperands(1);
  Json json = Json::object().set("passes", passNames());
  Table table("<");
  if (line.operands.empty()) {
    for (const std::string_view name : passNames()) table.add({std::string(name)});
  } else {
    const Inspection inspection(modelSource(line), compileOptions(line));
    json.set("stages", toJson(inspection.passes()));
    table = Table("<>>", {"Pass", "Time", "Operations after"});
    for (const auto& [name, seconds, operations] : inspection.passes())
      table.add({name, formatSeconds(seconds), formatCount(operations)});
  }
  line.has("json") ? json.print() : table.print();
}

void refuse(const CommandLine& line, const std::string& option) {
  if (line.has(option))
    throw Error(Fault::Usage, "--{} does not go with --emit {}", option, line.text("emit", "ir"));
}

/// Gives the text, and adds to `json` what has more structure.
std::string render(const CommandLine& line, const std::string& emit, const Painter& paint, Json& json) {
  if (emit != "kernels" && emit != "html") {
    const TextForm& form = readForm(emit);
    line.limitOperands(1);
    refuse(line, "inputs");
    CompileOptions options = compileOptions(line);
    if (form.form == Form::Cuda || form.form == Form::Ptx) options.target = "cuda";
    return paint.code(
        inspect(modelSource(line), options, {form.form, line.text("after"), line.text("kernel")}),
        form.comment);
  }
  refuse(line, "after");
  if (emit == "html") refuse(line, "kernel");
  const Inspection inspection(modelSource(line), compileOptions(line));
  if (emit == "html") return report::renderPage(pageData(line, inspection).text());
  const std::vector<InspectedCall> calls = inspectCalls(line, inspection);
  json.set("kernels", kernelsToJson(calls, line.text("kernel")));
  return formatKernels(calls, line.text("kernel"), paint);
}

int inspectModel(const CommandLine& line) {
  if (line.has("list-passes")) {
    listPasses(line);
    return 0;
  }
  const std::string output = line.text("output");
  refuseOverwriting(line, {"output"}, readCallLine(line).files());
  if (line.has("output")) AtomicFile::checkWritable(output);
  const std::string emit = line.text("emit", output.ends_with(".html") ? "html" : "ir");
  const bool isPrinted = !line.has("output") && !line.has("json");
  Json json = Json::object().set("emit", emit);
  const std::string text = render(line, emit, isPrinted ? Painter(stdout) : Painter(), json);
  if (line.has("output")) replaceFile(output, text);
  if (line.has("json")) json.set("text", text).print();
  if (isPrinted) fmt::print("{}", text);
  return 0;
}

}  // namespace

Command inspectCommand() {
  return {"inspect",
          "MODEL [ENTRY] [x=x.npy T=500 ...]",
          "Show what the compiler makes of a model",
          {{"emit", "ir|cpp|cuda|llvm|asm|ptx|kernels|html", "the form to show (default: ir)"},
           {"after", "PASS", "show the IR as this pass leaves it"},
           {"list-passes", nullptr, "name the passes in order; with a model, time them"},
           {"kernel", "NAME", "show only this kernel"},
           {"output,o", "FILE", "write to a file"},
           kInputsOption,
           kWeightsOption,
           kRenameOption,
           kPartialWeightsOption,
           kSeedOption},
          inspectModel};
}

}  // namespace kiln::cli
