"""What every part of clustering shares: names, limits, arrays and a clustering itself."""
