// The native method of Parked.java, which calls back into Java and sleeps at the bottom. It declares the little of the
// JNI that it needs, so that it builds with no JDK.
#include <unistd.h>

typedef void* (*const* Environment)(void*, void*, const void*, ...);
enum { kGetStaticMethodId = 113, kCallStaticVoidMethod = 141 };

// NOLINTNEXTLINE(readability-identifier-naming): the JVM looks for this name.
void Java_Parked_throughC(Environment* jvm, void* parked, int depth) {
  for (;;) {
    if (depth > 0)
      (*jvm)[kCallStaticVoidMethod](jvm, parked, (*jvm)[kGetStaticMethodId](jvm, parked, "fromC", "(I)V"), depth);
    pause();
  }
}
