fn nextafter_T(a: T, b: T) -> T {
    let zero = !nonzero_T(a);
    let outward = zero | (less_T(a, b) != signbit_T(a));
    let next = neighbour_T(select(a, copysign_T(a, b), zero), outward);
    return select(select(next, b, equal_T(a, b)), nan_T(), isnan_T(a) | isnan_T(b));
}
