#include "runtime/files/atomic_file.h"
#include "runtime/text.h"
#include "tools/kiln/commands.h"
#include "tools/kiln/model.h"
#include "tools/kiln/output.h"

namespace kiln::cli {
namespace {

constexpr std::pair<std::string_view, Form> kForms[] = {{"ir", Form::Ir},     {"cpp", Form::Cpp},
                                                        {"llvm", Form::Llvm}, {"asm", Form::Assembly},
                                                        {"cuda", Form::Cuda}, {"ptx", Form::Ptx}};

Form readForm(const std::string& name) {
  for (const auto& [spelling, form] : kForms) {
    if (spelling == name) return form;
  }
  throw Error(Fault::Usage, "--emit takes ir, cpp, llvm or asm, not {}", quote(name));
}

int inspectModel(const CommandLine& line) {
  if (line.has("list-passes")) {
    if (line.has("json")) {
      Json::object().set("passes", passNames()).print();
    } else {
      for (const std::string_view name : passNames()) fmt::print("{}\n", name);
    }
    return 0;
  }
  const std::string form = line.text("emit", "ir");
  const InspectOptions what{
      .form = readForm(form), .afterPass = line.text("after"), .kernel = line.text("kernel")};
  CompileOptions options = compileOptions(line);
  if (what.form == Form::Cuda || what.form == Form::Ptx) options.target = "cuda";
  const std::string text = inspect(modelSource(line), options, what);
  if (line.has("output")) {
    AtomicFile file(line.text("output"));
    file.write(text);
    file.commit();
  }
  if (line.has("json")) {
    Json::object().set("emit", form).set("text", text).print();
  } else if (!line.has("output")) {
    fmt::print("{}", text);
  }
  return 0;
}

}  // namespace

Command inspectCommand() {
  return {"inspect",
          "MODEL",
          "Show what the compiler makes of a model",
          {{"emit", "ir|cpp|llvm|asm", "the form to show (default: ir)"},
           {"after", "PASS", "show the IR as this pass leaves it"},
           {"list-passes", nullptr, "name the passes, in order"},
           {"kernel", "NAME", "show only this kernel"},
           {"output,o", "FILE", "write to a file"}},
          inspectModel};
}

}  // namespace kiln::cli
