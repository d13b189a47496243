"""Files wherever they lie: loose, in zips and tars, or in slices of those."""
