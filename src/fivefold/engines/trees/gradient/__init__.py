"""Trees fitted to gradients and hessians, leaf by leaf, on histograms (Ke et al., 2017)."""
