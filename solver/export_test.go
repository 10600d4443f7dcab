package solver

// CCCPRegularizer exposes the g of cccp's split.
func CCCPRegularizer(rho float64) Regularizer { return stiffEntropy(rho) }
