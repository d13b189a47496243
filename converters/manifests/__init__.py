"""The manifests of other toolkits, one file a format."""
