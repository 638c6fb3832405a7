#pragma once

#include "codegen_templates/library/call.h"
#include "codegen_templates/thread_pool_impl.h"
