// Whether mappings can be reported with their build ids.
#pragma once

namespace prof {

/// Linux 5.12 brought that, with a fault: a record that has an id marks those of other sessions on the same process as
/// having one too, and so corrupts them. Which kernels have the fix cannot be told by their version, so this tries it
/// on prof itself.
bool are_build_ids_harmless();

}  // namespace prof
