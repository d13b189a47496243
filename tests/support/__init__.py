"""Servers, sample data and checks that many tests share."""
