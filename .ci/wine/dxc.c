// Compiles with dxcompiler.dll, as wgpu does, each HLSL file that is named on standard input.
// The first line of a file is a comment with the arguments.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

// MinGW has no dxcapi.h, so methods are called by their place in an interface.
typedef struct {
    void **methods;
} Object;

enum { RELEASE = 2, COMPILER_COMPILE = 3, RESULT_STATUS = 3, RESULT_ERRORS = 5 };
enum { BLOB_POINTER = 3, BLOB_SIZE = 4 };

#define METHOD(object, place, result, ...) \
    ((result(WINAPI *)(Object *, ##__VA_ARGS__))(object)->methods[place])

static const GUID COMPILER_CLASS = {
    0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID COMPILER_3 = {
    0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID RESULT = {
    0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

typedef struct {
    const char *text;
    SIZE_T len;
    UINT encoding;
} Source;

static void require(BOOL condition, const char *what, const char *name) {
    if (!condition) {
        fprintf(stderr, "cannot %s %s\n", what, name);
        exit(2);
    }
}

static Source read_source(const char *path) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, "open", path);
    size_t len = ftell(file);
    char *text = calloc(len + 1, 1);
    rewind(file);
    require(text && fread(text, 1, len, file) == len, "read", path);
    fclose(file);
    return (Source){text, len, CP_UTF8};
}

static BOOL compiles(Object *compiler, const char *path) {
    Source source = read_source(path);
    WCHAR line[1024] = {0};
    int line_len = (int)strcspn(source.text, "\n");
    require(MultiByteToWideChar(CP_UTF8, 0, source.text, line_len, line, ARRAYSIZE(line) - 1),
            "read the arguments of", path);
    int count;
    WCHAR **words = CommandLineToArgvW(line, &count);

    Object *result, *errors;
    HRESULT status = METHOD(compiler, COMPILER_COMPILE, HRESULT, Source *, WCHAR **, UINT32, void *,
                            const GUID *, Object **)(compiler, &source, words + 1, count - 1, NULL,
                                                     &RESULT, &result);
    require(SUCCEEDED(status), "call the compiler for", path);
    METHOD(result, RESULT_STATUS, HRESULT, HRESULT *)(result, &status);
    METHOD(result, RESULT_ERRORS, HRESULT, Object **)(result, &errors);
    // wgpu takes any message for a failure.
    const char *message = METHOD(errors, BLOB_POINTER, const char *)(errors);
    int message_len = message ? (int)strnlen(message, METHOD(errors, BLOB_SIZE, SIZE_T)(errors)) : 0;
    BOOL is_fine = SUCCEEDED(status) && message_len == 0;
    if (!is_fine) {
        printf("FAIL %s:\n%.*s\n", path, message_len, message);
    }
    METHOD(errors, RELEASE, ULONG)(errors);
    METHOD(result, RELEASE, ULONG)(result);
    LocalFree(words);
    free((char *)source.text);
    return is_fine;
}

int main(void) {
    HMODULE library = LoadLibraryA("dxcompiler.dll");
    require(library != NULL, "load", "dxcompiler.dll");
    HRESULT(WINAPI * create)(const GUID *, const GUID *, Object **) =
        (void *)GetProcAddress(library, "DxcCreateInstance");
    Object *compiler;
    require(create && SUCCEEDED(create(&COMPILER_CLASS, &COMPILER_3, &compiler)), "start", "DXC");

    int passed = 0, failed = 0;
    char path[MAX_PATH];
    while (fgets(path, sizeof path, stdin)) {
        path[strcspn(path, "\r\n")] = '\0';
        ULONGLONG start = GetTickCount64();
        compiles(compiler, path) ? passed++ : failed++;
        ULONGLONG seconds = (GetTickCount64() - start) / 1000;
        if (seconds >= 10) {
            printf("slow: %s took %d s\n", path, (int)seconds);
        }
        fflush(stdout);
    }
    printf("DXC: %d passed, %d failed\n", passed, failed);
    return failed > 0 || passed == 0;
}
