/* Defines RMT_CHECKS_ADDRESSES in a build with AddressSanitizer, which gcc and clang announce in different ways. */
#ifndef RMT_BASE_SANITIZER_H
#define RMT_BASE_SANITIZER_H

#if defined(__SANITIZE_ADDRESS__)
#define RMT_CHECKS_ADDRESSES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RMT_CHECKS_ADDRESSES
#endif
#endif

#endif
