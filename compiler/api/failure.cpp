#include "compiler/api/failure.h"

#include <system_error>

#include "compiler/support/device_error.h"
#include "compiler/support/diagnostic.h"

namespace kiln {

Exception explainFailure() {
  try {
    throw;
  } catch (const Exception& error) {
    return error;
  } catch (const Diagnostic& error) {
    return {Fault::Input, error.what()};
  } catch (const OptionError& error) {
    return {Fault::Usage, error.what()};
  } catch (const DeviceError& error) {
    return {Fault::Device, error.what()};
  } catch (const std::bad_alloc&) {
    return {Fault::Memory, "out of memory"};
  } catch (const std::system_error& error) {
    const bool exhausted = error.code() == std::errc::not_enough_memory ||
                           error.code() == std::errc::resource_unavailable_try_again;
    return {exhausted ? Fault::Memory : Fault::Input, error.what()};
  } catch (const std::exception& error) {
    return {Fault::Input, fmt::format("this is a fault in Kiln, not in the model: {}", error.what())};
  }
}

}  // namespace kiln
