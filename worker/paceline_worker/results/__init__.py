"""Result files on disk: reading them in any format, and writing our own."""
