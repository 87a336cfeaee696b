// Someone else's C++17 program. It finds the point (3, -2) and prints it.
#include <gradstep.hpp>

#include <cstdio>
#include <vector>

int main() try {
  std::vector<double> point(2), gradient(2);
  gradstep::optimizer opt("adam");
  opt.set("lr", 0.1);
  opt.add("point", point, gradient);
  for (int step = 0; step < 500; step++) {
    gradient[0] = point[0] - 3;
    gradient[1] = point[1] + 2;
    if (opt.step() != gradstep::outcome::ok)
      return 1;
  }
  std::printf("%.3f %.3f\n", point[0], point[1]);
} catch (const gradstep::error &failure) {
  std::puts(failure.what());
  return 1;
}
