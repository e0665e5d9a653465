"""Section 5.1: spreading a class about its mean moves its quantum centroid, and not its mean."""

import numpy as np

from qbloch.exact import bloch_vector, density_pattern, quantum_centroid, trace_distance

mean = np.array([1.0, 0.5])
scatter = np.random.default_rng(0).normal(size=(500, 2))
scatter -= scatter.mean(axis=0)

print("spread  classical centroid  quantum centroid        purity  distance between them")
for spread in (0, 0.25, 0.5, 1, 2, 4):
    X = mean + spread * scatter
    rho = quantum_centroid(X)
    classical, quantum = (
        " ".join(f"{value:6.3f}" for value in point)
        for point in (X.mean(axis=0), bloch_vector(rho))
    )
    purity = np.trace(rho @ rho).real
    apart = trace_distance(rho, density_pattern(X.mean(axis=0)))
    print(f"{spread:6.2f}  {classical:<18}  {quantum:<22}  {purity:6.3f}  {apart:.3f}")
