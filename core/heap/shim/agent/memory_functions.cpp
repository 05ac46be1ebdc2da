// The functions of libc that a compiler takes for granted. Volatile bytes keep it from making each a call of itself.
#include <cstddef>

extern "C" {

void* memcpy(void* to, const void* from, size_t size) {
  for (size_t index = 0; index < size; ++index)
    static_cast<volatile char*>(to)[index] = static_cast<const char*>(from)[index];
  return to;
}

void* memmove(void* to, const void* from, size_t size) {
  if (to <= from) return memcpy(to, from, size);
  while (size-- > 0) static_cast<volatile char*>(to)[size] = static_cast<const char*>(from)[size];
  return to;
}

void* memset(void* to, int byte, size_t size) {
  while (size-- > 0) static_cast<volatile char*>(to)[size] = static_cast<char>(byte);
  return to;
}

}  // extern "C"
