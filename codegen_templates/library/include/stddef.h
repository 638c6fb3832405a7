#pragma once

// Stands in for the system's header, as far as the C ABI needs it.

using size_t = __SIZE_TYPE__;
