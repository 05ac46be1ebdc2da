// main > geometry::Mesh::refine > both > coarse (a quarter of the time) and fine (the rest). Only refine is not
// inlined.
#include "spin.h"

namespace geometry {

template <int kUnits>
ALWAYS_INLINED void coarse() {
  spin(kUnits);
}

struct Mesh {
  __attribute__((always_inline)) static void fine() { spin(3); }
  __attribute__((always_inline)) static void both() {
    coarse<1>();
    fine();  // The test looks for this line.
  }
  REAL_FUNCTION static void refine(double seconds, const char* name);
};

void Mesh::refine(double seconds, const char* /*name*/) { FOR_CPU_SECONDS(seconds) both(); }

}  // namespace geometry

int main(int /*argc*/, char** argv) {
  geometry::Mesh::refine(0.4, argv[0]);
  return 0;
}
