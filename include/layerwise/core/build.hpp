#pragma once

// Checks the compiler flags, and defines the ABI namespace and the macros of layerwise::compiled.

#if __cplusplus < 202302L
#error "layerwise needs C++23; compile with -std=c++23"
#elif defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error \
    "layerwise refuses NaN, which -ffast-math, -Ofast and -ffinite-math-only hide; leave them out"
#elifdef __ASSOCIATIVE_MATH__
#error "layerwise needs sums in the order written; leave out -ffast-math and -fassociative-math"
#endif

// Each instruction set that xsimd distinguishes, with or without oneDNN, gets its own inline
// namespace. Otherwise the linker would merge same-named functions that were compiled for different
// vector widths.
#ifdef __AVX512VBMI2__
#define LAYERWISE_VECTORS avx512vbmi2
#elifdef __AVX512VBMI__
#define LAYERWISE_VECTORS avx512vbmi
#elifdef __AVX512IFMA__
#define LAYERWISE_VECTORS avx512ifma
#elifdef __AVX512PF__
#define LAYERWISE_VECTORS avx512pf
#elifdef __AVX512ER__
#define LAYERWISE_VECTORS avx512er
#elifdef __AVX512BW__
#define LAYERWISE_VECTORS avx512bw
#elifdef __AVX512DQ__
#define LAYERWISE_VECTORS avx512dq
#elifdef __AVX512VL__
#define LAYERWISE_VECTORS avx512vl
#elifdef __AVX512CD__
#define LAYERWISE_VECTORS avx512cd
#elifdef __AVX512F__
#define LAYERWISE_VECTORS avx512f
#elifdef __AVX2__
#define LAYERWISE_VECTORS avx2
#elifdef __AVX__
#define LAYERWISE_VECTORS avx
#elifdef __SSE4_2__
#define LAYERWISE_VECTORS sse4_2
#elifdef __SSE4_1__
#define LAYERWISE_VECTORS sse4_1
#elifdef __SSSE3__
#define LAYERWISE_VECTORS ssse3
#elifdef __SSE3__
#define LAYERWISE_VECTORS sse3
#elifdef __ARM_FEATURE_SVE_BITS
#define LAYERWISE_VECTORS LAYERWISE_JOIN(sve, __ARM_FEATURE_SVE_BITS)
#elifdef __ARM_FEATURE_MATMUL_INT8
#define LAYERWISE_VECTORS i8mm
#else
#define LAYERWISE_VECTORS baseline
#endif

#ifdef __AVX512VNNI__
#define LAYERWISE_PRODUCTS vnni512
#elifdef __AVXVNNI__
#define LAYERWISE_PRODUCTS vnni
#elif defined(__FMA__) && defined(__FMA4__)
#define LAYERWISE_PRODUCTS fma3_fma4
#elifdef __FMA__
#define LAYERWISE_PRODUCTS fma3
#elifdef __FMA4__
#define LAYERWISE_PRODUCTS fma4
#else
#define LAYERWISE_PRODUCTS plain
#endif

#define LAYERWISE_JOIN_WORDS(first, second) first##_##second
#define LAYERWISE_JOIN(first, second) LAYERWISE_JOIN_WORDS(first, second)
#define LAYERWISE_INSTRUCTIONS LAYERWISE_JOIN(LAYERWISE_VECTORS, LAYERWISE_PRODUCTS)
#ifdef LAYERWISE_ONEDNN
#define LAYERWISE_ABI LAYERWISE_JOIN(LAYERWISE_INSTRUCTIONS, onednn)
#else
#define LAYERWISE_ABI LAYERWISE_INSTRUCTIONS
#endif

// A mangled name omits the return type unless that type has an ABI tag. With the tag, returning a
// layer from a translation unit with other flags is a link error.
#define LAYERWISE_QUOTE_WORD(word) #word
#define LAYERWISE_QUOTE(word) LAYERWISE_QUOTE_WORD(word)
namespace layerwise {
inline namespace LAYERWISE_ABI __attribute__((abi_tag(LAYERWISE_QUOTE(LAYERWISE_ABI)))) {}
}  // namespace layerwise

// layerwise::compiled builds the common code once, from the sources in compiled/. A function
// declared LAYERWISE_ONCE is defined in an .ipp file, which only those sources then include.
// LAYERWISE_INSTANCE declares an explicit instantiation. The source that defines it includes its
// header with LAYERWISE_EXTERN empty.
#ifdef LAYERWISE_COMPILED
#define LAYERWISE_ONCE
#define LAYERWISE_EXTERN extern
#define LAYERWISE_INSTANCE(...) LAYERWISE_EXTERN template __VA_ARGS__
#else
#define LAYERWISE_ONCE inline
#define LAYERWISE_INSTANCE(...) static_assert(true)
#endif
