#pragma once

// xtensor-blas declares CBLAS again, which clashes with <cblas.h> in a user's file. Its include
// guard is set here, so that both use the real header.
#ifndef CXXBLAS_DRIVERS_CBLAS_H
#if __has_include(<cblas.h>)
#include <cblas.h>
#else
#include <openblas/cblas.h>
#endif
#define CXXBLAS_DRIVERS_CBLAS_H 1
#ifndef CBLAS_INT
#define CBLAS_INT int
#endif
#endif
