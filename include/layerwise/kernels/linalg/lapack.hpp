#pragma once

// The LAPACK routines that the library calls, overloaded by number type. OpenBLAS's packages do not
// all ship <lapack.h>. The assembler names keep these declarations from clashing with those in a
// user's headers. Fortran takes each argument by reference, and then the length of each string.

#include <cstddef>

#include "layerwise/core/build.hpp"

#define LAYERWISE_FORTRAN_NAME(name) __asm__(LAYERWISE_QUOTE(__USER_LABEL_PREFIX__) #name "_")

namespace layerwise::inline LAYERWISE_ABI::detail::lapack {

// Cholesky factorisation.
void potrf(const char& triangle, const int& size, float* a, const int& stride, int& info,
           std::size_t = 1) LAYERWISE_FORTRAN_NAME(spotrf);
void potrf(const char& triangle, const int& size, double* a, const int& stride, int& info,
           std::size_t = 1) LAYERWISE_FORTRAN_NAME(dpotrf);

// Inverse from a Cholesky factor.
void potri(const char& triangle, const int& size, float* a, const int& stride, int& info,
           std::size_t = 1) LAYERWISE_FORTRAN_NAME(spotri);
void potri(const char& triangle, const int& size, double* a, const int& stride, int& info,
           std::size_t = 1) LAYERWISE_FORTRAN_NAME(dpotri);

// Linear solve from a Cholesky factor.
void potrs(const char& triangle, const int& size, const int& side_count, const float* a,
           const int& stride, float* sides, const int& side_stride, int& info, std::size_t = 1)
    LAYERWISE_FORTRAN_NAME(spotrs);
void potrs(const char& triangle, const int& size, const int& side_count, const double* a,
           const int& stride, double* sides, const int& side_stride, int& info, std::size_t = 1)
    LAYERWISE_FORTRAN_NAME(dpotrs);

// Inverse of a triangular matrix.
void trtri(const char& triangle, const char& diagonal, const int& size, float* a, const int& stride,
           int& info, std::size_t = 1, std::size_t = 1) LAYERWISE_FORTRAN_NAME(strtri);
void trtri(const char& triangle, const char& diagonal, const int& size, double* a,
           const int& stride, int& info, std::size_t = 1, std::size_t = 1)
    LAYERWISE_FORTRAN_NAME(dtrtri);

// Eigenpairs of a symmetric tridiagonal matrix, by divide and conquer.
void stedc(const char& mode, const int& size, float* diagonal, float* off_diagonal, float* vectors,
           const int& stride, float* work, const int& work_size, int* integer_work,
           const int& integer_work_size, int& info, std::size_t = 1) LAYERWISE_FORTRAN_NAME(sstedc);
void stedc(const char& mode, const int& size, double* diagonal, double* off_diagonal,
           double* vectors, const int& stride, double* work, const int& work_size,
           int* integer_work, const int& integer_work_size, int& info, std::size_t = 1)
    LAYERWISE_FORTRAN_NAME(dstedc);

}  // namespace layerwise::inline LAYERWISE_ABI::detail::lapack
