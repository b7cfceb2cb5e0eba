/*
 * platform.h - this machine's architecture, by the Go name that Kubernetes and images use
 */
#pragma once

#if defined(__x86_64__)
#define PLATFORM_ARCH "amd64"
#elif defined(__aarch64__)
#define PLATFORM_ARCH "arm64"
#elif defined(__arm__)
#define PLATFORM_ARCH "arm"
#elif defined(__i386__)
#define PLATFORM_ARCH "386"
#elif defined(__riscv) && __riscv_xlen == 64
#define PLATFORM_ARCH "riscv64"
#elif defined(__powerpc64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define PLATFORM_ARCH "ppc64le"
#elif defined(__s390x__)
#define PLATFORM_ARCH "s390x"
#else
#error "name this architecture"
#endif
