// The names of Java methods, as the JVM's own perf map writes them and as prof shows them.
#pragma once

#include "jit/runtimes/runtime.h"

namespace prof::java {

/// From "shop/Cart", "total" and "(J)I" comes "int shop.Cart.total(long)". Empty if `descriptor` is not a method's.
std::string long_name(std::string_view holder, std::string_view name, std::string_view descriptor);

/// From "shop/Cart" and "Cart.java" comes "shop/Cart.java".
std::string source_path(std::string_view holder, std::string_view file);

/// As Runtime::tidy.
std::optional<JitName> tidy(std::string_view raw);

}  // namespace prof::java
