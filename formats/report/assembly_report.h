// Functions' instructions between their source lines, with the cost of each.
#pragma once

#include "core/profile/view/listing.h"
#include "formats/report/reports.h"

namespace prof {

constexpr std::string_view kSkidNote =
    "A sample lands just after the slow instruction: look at the one above a costly row, and at any load that it "
    "waits for.";

/// One row of a listing for people: an instruction, or what stands between two.
struct ListingRow {
  const ListedInstruction* instruction = nullptr;
  std::string text;
};

/// With `has_source`, a source line has its text. In a long function, the stretches that are far from any cost are left
/// out.
std::vector<ListingRow> rows_of(const Listing& listing, const Profile& profile, const View& view, bool has_source);

/// `count` is how many functions have matched.
std::string assembly_report(const Profile& profile, const View& view, const ReportShape& shape,
                            std::span<const Listing> listings, size_t count);

}  // namespace prof
