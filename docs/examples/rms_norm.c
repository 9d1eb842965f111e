/* A float32 RMSNorm in C, with the little that it takes to answer normspec's exported cases.
 *
 *     cc -O2 rms_norm.c -o rms_norm -lm
 *     ./rms_norm OUTPUTS VECTORS/0*.safetensors
 *
 * A safetensors file is an 8-byte length, a JSON header of that length, and then the data. The
 * headers that normspec writes hold no spaces, so strstr is enough. Little-endian machines only.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void rms_norm(float *y, const float *x, const float *weight, size_t rows, size_t width,
                     float eps) {
    for (size_t row = 0; row < rows; row++, x += width, y += width) {
        double squares = 0;
        for (size_t i = 0; i < width; i++) squares += (double)x[i] * x[i];
        double scale = 1 / sqrt(squares / width + eps);
        for (size_t i = 0; i < width; i++) y[i] = x[i] * scale * (weight ? weight[i] : 1);
    }
}

static void die(const char *path) {
    perror(path);
    exit(1);
}

/* What follows the first `key` in `json`, or NULL. */
static const char *after(const char *json, const char *key) {
    const char *found = json ? strstr(json, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

static const float *values(const char *tensor, const char *data) {
    return tensor ? (const float *)(data + atoll(after(tensor, "\"data_offsets\":["))) : NULL;
}

static void save(const char *path, const char *header, const void *data, size_t bytes) {
    uint64_t length = strlen(header);
    FILE *file = fopen(path, "wb");
    if (!file) die(path);
    fwrite(&length, 8, 1, file);
    fputs(header, file);
    fwrite(data, 1, bytes, file);
    if (fclose(file)) die(path);
}

static void answer(const char *header, const char *data, const char *path) {
    const char *x = after(header, "\"x\":{"), *weight = after(header, "\"weight\":{");
    if (!strstr(header, "\"function\":\"rms_norm\"") || !strstr(header, "\"axes\":\"-1\"") ||
        strstr(header, "\"mask\":{") || strncmp(after(x, "\"dtype\":"), "\"F32\"", 5)) {
        save(path, "{\"__metadata__\":{\"unsupported\":\"float32 rows only\"}}", "", 0);
        return;
    }
    const char *shape = after(x, "\"shape\":[");
    /* Optional: with it, `judge` knows for certain which input an output answers. */
    const char *id = after(header, "\"case_id\":\"");
    char *end = (char *)shape - 1, reply[512];
    size_t rows = 1, width = 1;
    do {
        rows *= width;
        width = strtoull(end + 1, &end, 10);
    } while (*end == ',');

    size_t bytes = rows * width * sizeof(float);
    float *y = malloc(bytes + 1);
    rms_norm(y, values(x, data), values(weight, data), rows, width, atof(after(header, "\"eps\":\"")));
    snprintf(reply, sizeof reply,
             "{\"__metadata__\":{\"case_id\":\"%.16s\"},"
             "\"y\":{\"dtype\":\"F32\",\"shape\":[%.*s],\"data_offsets\":[0,%zu]}}",
             id ? id : "", (int)(end - shape), shape, bytes);
    save(path, reply, y, bytes);
    free(y);
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        uint64_t length;
        FILE *file = fopen(argv[i], "rb");
        if (!file || fseek(file, 0, SEEK_END)) die(argv[i]);
        size_t size = ftell(file);
        rewind(file);
        if (fread(&length, 8, 1, file) != 1 || length > size - 8) die(argv[i]);
        size_t bytes = size - 8 - length;
        char *header = calloc(length + 1, 1), *data = malloc(bytes + 1), path[4096];
        if (fread(header, 1, length, file) != length || fread(data, 1, bytes, file) != bytes)
            die(argv[i]);
        fclose(file);

        const char *slash = strrchr(argv[i], '/');
        snprintf(path, sizeof path, "%s/%s", argv[1], slash ? slash + 1 : argv[i]);
        answer(header, data, path);
        free(header);
        free(data);
    }
    return 0;
}
