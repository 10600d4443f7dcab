package solver

// The range of lpfw's exponent.
const minExponent, maxExponent = 1.01, 8
