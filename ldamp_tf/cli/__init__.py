"""The binaries. They parse flags, and import TensorFlow only once those are sound."""
