#pragma once

// Suppresses GCC's false warnings in its AVX-512 intrinsics, and in xtensor's shape copies.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
// Without optimisation GCC defines these as macros, whose casts do not compile with xsimd 8.
#if defined(__AVX512BW__) && !defined(__OPTIMIZE__) && !defined(__clang__)
#include <immintrin.h>
#undef _mm512_mask_blend_epi8
#undef _mm512_mask_blend_epi16
#define _mm512_mask_blend_epi8(mask, a, b) _mm512_mask_mov_epi8(a, mask, b)
#define _mm512_mask_blend_epi16(mask, a, b) _mm512_mask_mov_epi16(a, mask, b)
#endif
#include <xsimd/xsimd.hpp>

// xtensor moved its headers in 0.26, so only this file names them. xio.hpp lets users print
// the matrices that the library returns.
#if __has_include(<xtensor/containers/xtensor.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/io/xio.hpp>
#include <xtensor/views/xstrided_view.hpp>
#include <xtensor/views/xview.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xio.hpp>
#include <xtensor/xstrided_view.hpp>
#include <xtensor/xtensor.hpp>
#include <xtensor/xview.hpp>
#endif
#pragma GCC diagnostic pop

// NOLINTBEGIN(misc-redundant-expression): a user may define these macros
static_assert(
    XTENSOR_DEFAULT_LAYOUT == xt::layout_type::row_major &&
        XTENSOR_DEFAULT_TRAVERSAL == xt::layout_type::row_major,
    "layerwise needs xtensor's row-major defaults; it takes column-major arrays as input");
// NOLINTEND(misc-redundant-expression)
