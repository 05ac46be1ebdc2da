// The outputs that are made to be looked at: the page, the picture, and the files of other viewers.
#pragma once

#include "core/profile/transform/comparison.h"
#include "core/profile/view/view.h"

namespace prof {

/// One file that needs no network: the viewer in formats/viewer, and the profile.
void write_html(const Profile& profile, const View& view, const ByteSink& out);
void write_html_comparison(const Comparison& comparison, const View& view, const ByteSink& out);

/// A flame graph with no scripts.
void write_svg(const Profile& profile, const View& view, const ByteSink& out);
void write_svg_comparison(const Comparison& comparison, const View& view, const ByteSink& out);

// Where the profile has times, each thread is apart, with its samples in order.
void write_speedscope(const Profile& profile, const View& view, const ByteSink& out);
void write_firefox(const Profile& profile, const View& view, const ByteSink& out);

}  // namespace prof
