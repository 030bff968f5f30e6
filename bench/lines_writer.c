/* Prints COUNT numbered lines of 100 bytes through stdio, whose blocks end in mid-line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_SIZE = 100, DIGITS = 8 };

int main(int argc, char **argv)
{
    const char *rank = getenv("RANK") ? getenv("RANK") : getenv("PMI_RANK");
    if (argc != 2 || !rank)
        return EXIT_FAILURE;
    char line[LINE_SIZE];
    memset(line, 'a' + (int)strtol(rank, NULL, 10), sizeof line);
    memset(line, '0', DIGITS);
    line[LINE_SIZE - 1] = '\n';
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        fwrite(line, 1, sizeof line, stdout);
        for (int digit = DIGITS - 1; digit >= 0 && ++line[digit] > '9'; digit--)
            line[digit] = '0';
    }
    return EXIT_SUCCESS;
}
